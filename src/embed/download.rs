//! Fetches a model's files. A file takes its name only when it is whole and verified, and is verified again
//! before each use.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::embedder::model_error;
use super::progress::Progress;
use crate::error::{Result, with_causes};

#[derive(Deserialize)]
pub(super) struct Manifest {
    pub repository: String,
    pub revision: String,
    pub files: Vec<Listed>,
}

/// Size and checksum are known for the models that we pin.
#[derive(Deserialize)]
pub(super) struct Listed {
    pub path: String,
    pub bytes: Option<u64>,
    pub sha256: Option<String>,
}

type Failure = Box<dyn std::error::Error>;

impl Manifest {
    /// Whether all its files are under `home`, whatever they hold.
    #[cfg(feature = "turn")]
    pub fn is_in(&self, home: &Path) -> bool {
        self.files.iter().all(|file| home.join(&self.revision).join(&file.path).exists())
    }

    /// Downloads the files that are missing or damaged, and returns their folder.
    pub fn pull(&self, name: &str, home: &Path) -> Result<PathBuf> {
        let folder = home.join(&self.revision);
        let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
        for file in self.files.iter().filter(|file| !file.is_in(&folder)) {
            let path = folder.join(&file.path);
            let fault = if path.exists() { "does not have its pinned sha256" } else { "is missing" };
            let url =
                format!("{}/{}/resolve/{}/{}", hub.trim_end_matches('/'), self.repository, self.revision, file.path);
            file.download(&url, &folder).map_err(|error| {
                model_error(format!(
                    "cannot download the embedding model `{name}`: {} {fault}, and {url} failed: {}. \
                     Run `toolsieve model pull {name}` where there is a network and give the folder that it prints as \
                     `--model`, or set HF_ENDPOINT to a mirror, or do without embeddings with `--model none`",
                    path.display(),
                    with_causes(&*error)
                ))
            })?;
        }
        Ok(folder)
    }
}

impl Listed {
    fn is_in(&self, folder: &Path) -> bool {
        let Ok(file) = File::open(folder.join(&self.path)) else { return false };
        self.sha256.as_ref().is_none_or(|pinned| copy(file, io::sink()).is_ok_and(|digest| digest == *pinned))
    }

    fn download(&self, url: &str, folder: &Path) -> Result<(), Failure> {
        let target = folder.join(&self.path);
        fs::create_dir_all(target.parent().unwrap_or(folder))?;
        // Processes that start together download once, and a killed one leaves only this part behind.
        let lock = File::create(folder.join(".lock"))?;
        lock.lock()?;
        if self.is_in(folder) {
            return Ok(());
        }
        let part = folder.join(".part");
        tracing::info!("downloading {url}");
        // reqwest's blocking client cannot be made on a thread that belongs to an async runtime.
        let digest = std::thread::scope(|scope| {
            scope.spawn(|| self.fetch(url, &part).map_err(|error| with_causes(&*error))).join()
        })
        .map_err(|_| "the download failed")??;
        if self.sha256.as_ref().is_some_and(|expected| *expected != digest) {
            fs::remove_file(&part)?;
            return Err(format!("its sha256 is {digest}, which is not the pinned one").into());
        }
        Ok(fs::rename(part, target)?)
    }

    /// Returns the sha256 of what it wrote.
    fn fetch(&self, url: &str, part: &Path) -> Result<String, Failure> {
        let client = reqwest::blocking::Client::builder()
            .connect_timeout(Duration::from_secs(20))
            .timeout(Duration::from_secs(300))
            .build()?;
        let response = client
            .get(url)
            .send()
            .and_then(|response| response.error_for_status())
            .map_err(reqwest::Error::without_url)?;
        let size = self.bytes.or(response.content_length()).unwrap_or(0);
        let source = Progress::new(response.take(self.bytes.map_or(u64::MAX, |bytes| bytes + 1)), &self.path, size);
        let file = File::create(part)?;
        let digest = copy(source, &file)?;
        file.sync_all()?;
        Ok(digest)
    }
}

/// Returns the sha256 of what it copied.
fn copy(mut source: impl Read, mut target: impl Write) -> io::Result<String> {
    let mut digest = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    while let read @ 1.. = source.read(&mut buffer)? {
        digest.update(&buffer[..read]);
        target.write_all(&buffer[..read])?;
    }
    Ok(hex::encode(digest.finalize()))
}
