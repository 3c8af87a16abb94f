//! The vault on a scratch folder. No test reaches the system's keychain or the terminal.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{fs, thread};

use tempfile::{TempDir, tempdir};

use super::*;
use crate::Keeper::{PlainFile, SealedFile};

type Items = BTreeMap<String, Secret>;

#[derive(Clone)]
enum Fake {
    Open(Arc<Mutex<Items>>),
    Absent,
    Forbidden,
}

impl Fake {
    fn with<T>(&self, work: impl FnOnce(&mut Items) -> T) -> Result<T, Error> {
        match self {
            Self::Open(items) => Ok(work(&mut items.lock().unwrap())),
            Self::Absent => Err(Error::Keychain("absent".into())),
            Self::Forbidden => panic!("the keychain was used"),
        }
    }
}

impl Keychain for Fake {
    fn get(&self, accounts: &[String], _: Dialog) -> Result<Vec<Option<Secret>>, Error> {
        self.with(|items| accounts.iter().map(|account| items.get(account).cloned()).collect())
    }

    fn put(&self, account: &str, secret: &Secret, _: Dialog) -> Result<(), Error> {
        self.with(|items| _ = items.insert(account.into(), secret.clone()))
    }

    fn delete(&self, account: &str, _: Dialog) -> Result<(), Error> {
        self.with(|items| _ = items.remove(account))
    }
}

/// It must not ask for a passphrase.
fn vault(dir: &TempDir, keychain: &Fake) -> Vault {
    let vault = Vault { keychain: Box::new(keychain.clone()), ..Vault::at(dir.path().into()) };
    vault.passphrase(|_| panic!("the passphrase was asked for"))
}

fn sealed(dir: &TempDir, passphrase: &'static str) -> Vault {
    vault(dir, &Fake::Absent).passphrase(move |_| Secret::new(passphrase))
}

fn set(vault: &Vault, name: &str, keeper: Option<Keeper>) -> Result<Keeper, Error> {
    vault.set(name, &Secret::new(format!("value of {name}")).unwrap(), keeper)
}

fn get(vault: &Vault, name: &str) -> String {
    vault.get(name).unwrap().unwrap().expose().into()
}

fn path(dir: &TempDir) -> PathBuf {
    dir.path().join("vault/secrets.json")
}

fn text(dir: &TempDir) -> String {
    fs::read_to_string(path(dir)).unwrap()
}

#[test]
fn with_no_vault_nothing_is_asked_or_made() {
    let dir = tempdir().unwrap();
    let vault = vault(&dir, &Fake::Forbidden);
    assert!(vault.get("a").unwrap().is_none() && !vault.remove("a").unwrap());
    assert!(vault.list().unwrap().is_empty() && vault.at_hand().is_empty());
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn the_best_keeper_that_can_be_had_is_taken() {
    let (dir, keychain) = (tempdir().unwrap(), Fake::Open(Arc::default()));
    let alone = vault(&dir, &Fake::Absent).passphrase(|_| Err(Error::NoPassphrase));
    assert_eq!(set(&vault(&dir, &keychain), "a", None), Ok(Keeper::Keychain));
    assert_eq!(set(&sealed(&dir, "pass"), "b", None), Ok(SealedFile));
    assert_eq!(set(&alone, "c", None), Ok(PlainFile));
    assert_eq!(text(&dir).matches("value of").count(), 1);
    for path in [path(&dir), dir.path().join("vault")] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }

    let quiet = vault(&dir, &Fake::Forbidden);
    let listed: Vec<_> = ["a", "b", "c"].map(String::from).into_iter().zip(Keeper::ALL).collect();
    assert_eq!(quiet.list().unwrap(), listed);
    assert!(quiet.get("d").unwrap().is_none());
    assert_eq!(get(&quiet, "C"), "value of c");

    assert_eq!(vault(&dir, &keychain).at_hand().len(), 2);
    let all = vault(&dir, &keychain).passphrase(|_| Secret::new("pass"));
    assert_eq!([get(&all, "a"), get(&all, "b")], ["value of a", "value of b"]);
    assert_eq!(all.at_hand().len(), 3);
    assert!(all.at_hand().iter().all(|(name, secret)| secret.expose().ends_with(name)));
}

#[test]
fn a_named_keeper_or_a_refusal_never_ends_in_a_plain_file() {
    let dir = tempdir().unwrap();
    let alone = vault(&dir, &Fake::Absent).passphrase(|_| Err(Error::NoPassphrase));
    assert!(matches!(set(&alone, "a", Some(Keeper::Keychain)), Err(Error::Keychain(_))));
    assert_eq!(set(&alone, "a", Some(SealedFile)), Err(Error::NoPassphrase));
    assert_eq!(
        set(&alone.passphrase(|_| Err(Error::Interrupted)), "a", None),
        Err(Error::Interrupted)
    );
    assert!(!path(&dir).exists());
}

#[test]
fn folders_share_no_keychain_item_and_none_is_left_behind() {
    let (one, two, keychain) = (tempdir().unwrap(), tempdir().unwrap(), Fake::Open(Arc::default()));
    let (first, second) = (vault(&one, &keychain), vault(&two, &keychain));
    for vault in [&first, &second] {
        set(vault, "a", None).unwrap();
    }
    assert!(first.remove("A").unwrap());
    assert_eq!(get(&second, "a"), "value of a");
    set(&second, "a", Some(PlainFile)).unwrap();
    assert_eq!(keychain.with(|items| items.len()), Ok(0));
}

#[test]
fn a_keychain_that_is_gone_is_reported() {
    let dir = tempdir().unwrap();
    set(&vault(&dir, &Fake::Open(Arc::default())), "a", None).unwrap();
    let emptied = vault(&dir, &Fake::Open(Arc::default()));
    assert!(emptied.get("a").unwrap_err().to_string().contains("set it again"));
    let absent = vault(&dir, &Fake::Absent);
    assert!(matches!(absent.get("a"), Err(Error::Keychain(_))));
    assert!(absent.remove("a").unwrap_err().to_string().contains("still in the keychain"));
    assert!(absent.list().unwrap().is_empty());
}

#[test]
fn the_passphrase_is_asked_once() {
    let dir = tempdir().unwrap();
    for expect_new in [true, false] {
        let asked = AtomicUsize::new(0);
        let vault = vault(&dir, &Fake::Absent).passphrase(move |is_new| {
            assert_eq!((asked.fetch_add(1, SeqCst), is_new), (0, expect_new));
            Secret::new("pass")
        });
        for name in ["a", "b"] {
            set(&vault, name, None).unwrap();
            get(&vault, name);
        }
    }
}

#[test]
fn a_wrong_passphrase_changes_nothing_and_a_forgotten_one_can_be_replaced() {
    let dir = tempdir().unwrap();
    set(&sealed(&dir, "right"), "a", None).unwrap();
    let (before, wrong) = (text(&dir), sealed(&dir, "wrong"));
    assert_eq!(wrong.get("a").unwrap_err(), Error::WrongPassphrase);
    assert_eq!(set(&wrong, "a", None), Err(Error::WrongPassphrase));
    assert_eq!(text(&dir), before);
    assert!(vault(&dir, &Fake::Forbidden).remove("a").unwrap());
    assert_eq!(set(&wrong, "a", None), Ok(SealedFile));
}

#[test]
fn no_changed_byte_gives_a_secret() {
    let dir = tempdir().unwrap();
    let vault = sealed(&dir, "pass");
    set(&vault, "b", None).unwrap();
    let whole = text(&dir).into_bytes();
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 1;
        fs::write(path(&dir), bytes).unwrap();
        // One of the changes renames it.
        assert!(["b", "c"].iter().all(|name| !matches!(vault.get(name), Ok(Some(_)))), "{at}");
    }
}

#[test]
fn a_damaged_file_is_neither_quoted_nor_overwritten() {
    let dir = tempdir().unwrap();
    let vault = sealed(&dir, "pass");
    set(&vault, "a", None).unwrap();
    set(&vault, "b", Some(PlainFile)).unwrap();
    let whole = text(&dir);
    for damaged in [
        String::new(),
        whole.replace("plain", "sealed"),
        whole.replacen("\"version\": 1", "\"version\": 2", 1),
        whole.replace("\"memory_kib\": 64", "\"memory_kib\": 4000000000"),
        whole.replace("\"passes\": 3", "\"passes\": 4000000000"),
        whole.replace("\"seal\"", "\"seam\""),
    ] {
        fs::write(path(&dir), &damaged).unwrap();
        for error in [vault.get("a").unwrap_err(), set(&vault, "c", None).unwrap_err()] {
            assert!(matches!(&error, Error::File { why, .. } if !why.contains("value of")));
        }
        assert_eq!(text(&dir), damaged);
    }
}

#[test]
fn writers_at_once_lose_nothing() {
    let dir = &tempdir().unwrap();
    thread::scope(|scope| {
        for number in 0..8 {
            scope.spawn(move || set(&sealed(dir, "pass"), &number.to_string(), None).unwrap());
        }
    });
    let vault = sealed(dir, "pass");
    (0..8).for_each(|number| {
        assert_eq!(get(&vault, &number.to_string()), format!("value of {number}"))
    });
}
