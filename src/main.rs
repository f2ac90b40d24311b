//! The `toolsieve` binary.

// Under load, glibc's heap fragments between request bodies and cached values, and keeps 90 MB more.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // `no_thp` keeps mimalloc from asking for huge pages, which cost 30 MB. It also bars them to every program
    // that we start, and that is undone here.
    #[cfg(target_os = "linux")]
    let _refused = rustix::thread::disable_transparent_huge_pages(false);
    // mimalloc gives freed memory back only while it is in use, so an idle gateway would keep its peak.
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(std::time::Duration::from_secs(5));
            mimalloc::collect(true);
        }
    });
    toolsieve::cli::main()
}
