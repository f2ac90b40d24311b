//! A real Redis or Valkey server, started from PATH.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use tempfile::TempDir;

use super::process::Process;

pub struct Redis {
    pub address: SocketAddr,
    _process: Process,
    folder: TempDir,
}

impl Redis {
    pub fn start(flags: &[&str]) -> Self {
        Self::launch(TempDir::new().unwrap(), "--port", flags)
    }

    /// Speaks only TLS, with a certificate from [`Self::authority`].
    pub fn start_tls(password: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let (authority_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let root = authority.self_signed(&authority_key).unwrap();
        let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        let leaf = leaf.signed_by(&key, &Issuer::new(authority, authority_key)).unwrap();
        for (name, pem) in [("ca.pem", root.pem()), ("cert.pem", leaf.pem()), ("key.pem", key.serialize_pem())] {
            std::fs::write(folder.path().join(name), pem).unwrap();
        }
        let flags = "--port 0 --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no --requirepass";
        Self::launch(folder, "--tls-port", &flags.split(' ').chain([password]).collect::<Vec<_>>())
    }

    fn launch(folder: TempDir, port_flag: &str, flags: &[&str]) -> Self {
        let mut log = String::new();
        // The server cannot pick a port itself, and another test may take ours first.
        for _ in 0..5 {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let port = address.port().to_string();
            let spawn = |program| {
                let base = ["--bind", "127.0.0.1", "--save", "", port_flag, &port];
                Process::spawn(Command::new(program).current_dir(&folder).args(base).args(flags)).ok()
            };
            let found = ["valkey-server", "redis-server"].into_iter().find_map(spawn);
            let mut process = found.expect("valkey-server or redis-server is on PATH");
            if process.wait_for("Ready to accept connections").is_some() {
                return Self { address, _process: process, folder };
            }
            log = process.log();
        }
        panic!("the server does not start: {log}");
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// Runs an inline command and returns the first line of the reply.
    pub fn command(&self, line: &str) -> String {
        let mut socket = TcpStream::connect(self.address).unwrap();
        write!(socket, "{line}\r\n").unwrap();
        let reply = BufReader::new(socket).lines().next().expect("a reply").unwrap();
        assert!(!reply.starts_with('-'), "{line}: {reply}");
        reply
    }

    /// A figure of `INFO`.
    pub fn statistic(&self, name: &str) -> usize {
        let script = format!("return tonumber(string.match(redis.call('info', 'stats'), '{name}:(%d+)'))");
        self.command(&format!("EVAL \"{script}\" 0"))[1..].parse().unwrap()
    }

    pub fn key_count(&self) -> usize {
        self.command("DBSIZE")[1..].parse().unwrap()
    }
}
