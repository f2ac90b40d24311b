//! What some files hold at one moment. They are read by path, so a rename or a swapped link shows as any change does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    /// Or a pipe, or unreadable.
    Missing,
    Blank,
    Text(blake3::Hash),
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Snapshot(BTreeMap<PathBuf, Content>);

impl Snapshot {
    pub async fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        Self::default().for_files(files).await
    }

    /// Of just these files. Only those that it does not know are read.
    pub async fn for_files(self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        let files: Vec<PathBuf> = files.into_iter().collect();
        if files.is_empty() {
            return Self::default();
        }
        let with_content = move |file: PathBuf| {
            let content = self.0.get(&file).copied().unwrap_or_else(|| read(&file));
            (file, content)
        };
        tokio::task::spawn_blocking(|| Self(files.into_iter().map(with_content).collect())).await.unwrap_or_default()
    }

    pub fn paths(&self) -> std::vec::IntoIter<PathBuf> {
        self.0.keys().cloned().collect::<Vec<_>>().into_iter()
    }

    pub fn is_blank(&self, file: &Path) -> bool {
        self.0.get(file) == Some(&Content::Blank)
    }

    pub fn has_text(&self, file: &Path) -> bool {
        matches!(self.0.get(file), Some(Content::Text(_)))
    }
}

fn read(file: &Path) -> Content {
    match file.is_file().then(|| std::fs::read(file).ok()).flatten() {
        None => Content::Missing,
        Some(bytes) if bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii().is_empty() => {
            Content::Blank
        }
        Some(bytes) => Content::Text(blake3::hash(&bytes)),
    }
}
