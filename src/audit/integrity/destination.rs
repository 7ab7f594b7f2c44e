//! The folder that a salvage or a backup fills. Its log has another name until all of it is
//! durable and verified, so a copy that was interrupted is no store.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, IoContext, Result};
use crate::log::disk::{Disk, Folder, create_folder, sync_folder};
use crate::store::location::OWN_WORKSPACE;

const UNFINISHED_LOG: &str = "log.unfinished";
pub(super) const UNREADABLE: &str = "no backup was made, since the copy does not read back";

pub(super) struct Destination {
    folder: PathBuf,
    /// `None` for a database.
    source: Option<PathBuf>,
    was_there: bool,
    is_finished: bool,
}

/// `path` with no link and no `..` in it, whether or not it exists.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let mut whole = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        match part {
            Component::ParentDir => drop(whole.pop()),
            part => whole.push(part),
        }
        whole = whole.canonicalize().unwrap_or(whole);
    }
    Ok(whole)
}

impl Destination {
    pub(super) fn claim(source: Option<&Path>, to: &Path) -> Result<Self> {
        let refuse = |why: &str| Err(Error::bad_request(format!("{} {why}", to.display())));
        let folder = resolved(to).or_cannot("find", to)?;
        for (source, part) in
            source.iter().flat_map(|it| ["log", "index", OWN_WORKSPACE].map(|part| (it, part)))
        {
            if folder.starts_with(resolved(&source.join(part)).or_cannot("find", source)?) {
                return refuse(&format!("is inside the store's {part}/; name a folder elsewhere"));
            }
        }
        let was_there = folder.exists();
        if folder.join(UNFINISHED_LOG).exists() {
            return refuse("holds an unfinished copy; delete it, or name another folder");
        }
        if was_there && fs::read_dir(&folder).or_cannot("list", to)?.next().is_some() {
            return refuse("is not empty; name a new or empty folder");
        }
        create_folder(&folder).or_cannot("create", to)?;
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).or_cannot("restrict", to)?;
        // Of two that race for the folder, one fails here.
        DirBuilder::new().mode(0o700).create(folder.join(UNFINISHED_LOG)).or_cannot("fill", to)?;
        Ok(Self { folder, source: source.map(Path::to_owned), was_there, is_finished: false })
    }

    pub(super) fn log(&self) -> Arc<dyn Disk> {
        Arc::new(Folder(self.folder.join(UNFINISHED_LOG)))
    }

    /// Copies the source's own workspace. This must follow the log, so that every note which the
    /// copy calls saved is in it. `failed` decides whether to go on without a file.
    pub(super) fn copy_workspace(&self, failed: &mut dyn FnMut(Error) -> Result<()>) -> Result<()> {
        let top = self
            .source
            .as_ref()
            .map(|it| (it.join(OWN_WORKSPACE), self.folder.join(OWN_WORKSPACE)));
        let mut folders = Vec::from_iter(top.filter(|(from, _)| from.is_dir()));
        while let Some((from, to)) = folders.pop() {
            create_folder(&to).or_cannot("create", &to)?;
            let mut excuse = |cause: io::Error, path: &Path| match cause.kind() {
                // Whoever uses the workspace may delete from it meanwhile.
                io::ErrorKind::NotFound => Ok(()),
                _ => failed(Error::io("copy", path, &cause)),
            };
            let entries = fs::read_dir(&from).and_then(Iterator::collect::<io::Result<Vec<_>>>);
            for entry in entries.or_else(|cause| excuse(cause, &from).map(|()| Vec::new()))? {
                let (from, to) = (entry.path(), to.join(entry.file_name()));
                let copied = entry.file_type().and_then(|kind| {
                    if kind.is_dir() {
                        folders.push((from.clone(), to));
                    } else if kind.is_symlink() {
                        symlink(fs::read_link(&from)?, to)?;
                    } else if kind.is_file() {
                        copy_file(&from, &to)?;
                    } else {
                        tracing::warn!("{} is no regular file, and is left out", from.display());
                    }
                    Ok(())
                });
                copied.or_else(|cause| excuse(cause, &from))?;
            }
            sync_folder(&to).or_cannot("sync", &to)?;
        }
        Ok(())
    }

    /// Makes it a store. The log's files must have been synced.
    pub(super) fn finish(mut self) -> Result<()> {
        let log = self.folder.join(UNFINISHED_LOG);
        sync_folder(&log)
            .and_then(|()| fs::rename(&log, self.folder.join("log")))
            .and_then(|()| sync_folder(&self.folder))
            .or_cannot("finish", &self.folder)?;
        self.is_finished = true;
        Ok(())
    }
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = File::open(from)?;
    let mut copy = OpenOptions::new().write(true).create_new(true).mode(0o600).open(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.sync_all()
}

/// A copy that failed gives its space back.
impl Drop for Destination {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = fs::remove_dir_all(self.folder.join(OWN_WORKSPACE));
            let _ = fs::remove_dir_all(self.folder.join(UNFINISHED_LOG));
            if !self.was_there {
                let _ = fs::remove_dir(&self.folder);
            }
        }
    }
}
