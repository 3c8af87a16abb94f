//! Listening sockets, and the folder that lists them.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};

use crate::NetError;

const EXTENSION: &str = "listener";

/// Who may reach a listener.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exposure {
    /// Only this machine.
    #[default]
    Loopback,
    /// The user asked for an address that other machines can reach.
    OptedIn,
}

/// A bound socket and its place in the registry.
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    lease: Lease,
}

/// Keeps a listener listed until it is dropped or its process dies.
#[derive(Debug)]
pub struct Lease(Option<(PathBuf, File)>);

/// A listener whose holder is alive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    /// Where it listens.
    pub address: SocketAddr,
    /// What it is for.
    pub purpose: String,
}

impl Listener {
    /// Binds `address`, where port 0 means any, and lists it in the folder `registry`.
    pub fn bind(
        address: SocketAddr,
        exposure: Exposure,
        purpose: &str,
        registry: Option<&Path>,
    ) -> Result<Self, NetError> {
        let fail = |why: &str| NetError::Connect(format!("cannot listen on {address}: {why}"));
        check(address, exposure).map_err(fail)?;
        #[expect(clippy::disallowed_methods, reason = "this is what the check guards")]
        let socket = TcpListener::bind(address).map_err(|error| fail(&error.to_string()))?;
        let lease = match registry {
            None => Lease(None),
            Some(folder) => Lease::take(folder, &socket, purpose).map_err(|error| {
                fail(&format!("cannot list it in {}: {error}", folder.display()))
            })?,
        };
        Ok(Self { socket, lease })
    }

    /// The socket, and the lease to keep for as long as it listens.
    pub fn split(self) -> (TcpListener, Lease) {
        (self.socket, self.lease)
    }
}

fn check(address: SocketAddr, exposure: Exposure) -> Result<(), &'static str> {
    let address = address.ip().to_canonical();
    if address.is_unspecified() {
        Err("that means every interface; name one address")
    } else if address.is_loopback() || exposure == Exposure::OptedIn {
        Ok(())
    } else {
        Err("other machines could reach it, and that needs an opt-in")
    }
}

impl Lease {
    fn take(registry: &Path, socket: &TcpListener, purpose: &str) -> io::Result<Self> {
        // Not the address: two network namespaces can each have the same one.
        let name = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let path = registry.join(format!("{name:016x}.{EXTENSION}"));
        fs::create_dir_all(registry)?;
        let _turn = Turn::wait(registry)?;
        let mut file = File::create_new(&path)?;
        file.lock()?;
        write!(file, "{}\n{purpose}", socket.local_addr()?)?;
        Ok(Self(Some((path, file))))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.0 {
            // Failing that, the next listing clears it.
            let _ = fs::remove_file(path);
        }
    }
}

/// The live listeners in `registry`, by address. Entries whose holders died are removed.
pub fn listeners(registry: &Path) -> io::Result<Vec<Listed>> {
    let _turn = match Turn::wait(registry) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        turn => turn?,
    };
    let mut live = Vec::new();
    for entry in fs::read_dir(registry)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            match read_or_clear(&path) {
                // Its lease was dropped just now.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                listed => live.extend(listed?),
            }
        }
    }
    live.sort();
    Ok(live)
}

fn read_or_clear(path: &Path) -> io::Result<Option<Listed>> {
    let mut file = File::open(path)?;
    match file.try_lock_shared() {
        Ok(()) => return fs::remove_file(path).map(|()| None),
        Err(TryLockError::Error(error)) => return Err(error),
        Err(TryLockError::WouldBlock) => {}
    }
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    Ok(text.split_once('\n').and_then(|(address, purpose)| {
        Some(Listed { address: address.parse().ok()?, purpose: purpose.into() })
    }))
}

/// The registry's own lock, so that a listing never sees an entry not yet locked and written.
struct Turn(File);

impl Turn {
    fn wait(registry: &Path) -> io::Result<Self> {
        let file = File::create(registry.join("lock"))?;
        file.lock()?;
        Ok(Self(file))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing would not be enough if another thread has forked meanwhile.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_is_never_bound_and_another_interface_only_on_request() {
        for (address, by_default, opted_in) in [
            ("127.0.0.1:0", true, true),
            ("[::1]:0", true, true),
            ("[::ffff:127.0.0.1]:0", true, true),
            ("192.168.1.2:0", false, true),
            ("[2002:7f00:1::]:0", false, true),
            ("0.0.0.0:0", false, false),
            ("[::]:0", false, false),
            ("[::ffff:0.0.0.0]:0", false, false),
        ] {
            let passes = |exposure| check(address.parse().unwrap(), exposure).is_ok();
            assert_eq!(passes(Exposure::Loopback), by_default, "{address}");
            assert_eq!(passes(Exposure::OptedIn), opted_in, "{address}");
        }
    }
}
