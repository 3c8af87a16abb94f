//! The Secret Service on the session's D-Bus: GNOME Keyring, KWallet or KeePassXC.

use std::collections::HashMap;

use secret_service::{EncryptionType, Error as Failure, Item, SecretService};
use smol::{Timer, future};
use zeroize::Zeroizing;

use super::{Dialog, Keychain, SERVICE, silent};
use crate::{Error, Secret};

pub(crate) struct System;

impl Keychain for System {
    fn get(&self, accounts: &[String], dialog: Dialog) -> Result<Vec<Option<Secret>>, Error> {
        let service = connect()?;
        wait(dialog, async {
            let mut secrets = Vec::new();
            for account in accounts {
                secrets.push(match find(&service, account, dialog).await?.first() {
                    Some(item) => {
                        Secret::from_bytes(&Zeroizing::new(item.get_secret().await?)).ok()
                    }
                    None => None,
                });
            }
            Ok(secrets)
        })
    }

    fn put(&self, account: &str, secret: &Secret, dialog: Dialog) -> Result<(), Error> {
        let service = connect()?;
        wait(dialog, async {
            // Not any collection: the session's is lost at logout.
            let collection = service.get_default_collection().await?;
            if dialog == Dialog::Allowed && collection.is_locked().await? {
                collection.unlock().await?;
            }
            collection.ensure_unlocked().await?;
            let (label, value) = (format!("{SERVICE}: {account}"), secret.expose().as_bytes());
            collection.create_item(&label, attributes(account), value, true, "text/plain").await?;
            Ok(())
        })
    }

    fn delete(&self, account: &str, dialog: Dialog) -> Result<(), Error> {
        let service = connect()?;
        wait(dialog, async {
            for item in find(&service, account, dialog).await? {
                item.delete().await?;
            }
            Ok(())
        })
    }
}

fn connect() -> Result<SecretService<'static>, Error> {
    wait(Dialog::Never, SecretService::connect(EncryptionType::Dh))
}

fn attributes(account: &str) -> HashMap<&str, &str> {
    [("service", SERVICE), ("account", account)].into()
}

/// The account's items, unlocked.
async fn find<'a>(
    service: &'a SecretService<'_>,
    account: &str,
    dialog: Dialog,
) -> Result<Vec<Item<'a>>, Failure> {
    let mut found = service.search_items(attributes(account)).await?;
    if !found.locked.is_empty() {
        if dialog == Dialog::Never {
            return Err(Failure::Locked);
        }
        service.unlock_all(&found.locked.iter().collect::<Vec<_>>()).await?;
    }
    found.unlocked.append(&mut found.locked);
    Ok(found.unlocked)
}

fn wait<T>(dialog: Dialog, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Error> {
    let timeout = async {
        Timer::after(dialog.patience()).await;
        Err(silent())
    };
    smol::block_on(future::or(async { work.await.map_err(explain) }, timeout))
}

fn explain(failure: Failure) -> Error {
    Error::Keychain(match failure {
        Failure::Unavailable => "this session has no Secret Service".into(),
        Failure::Locked | Failure::Prompt => "it is locked".into(),
        Failure::NoResult => "it has no default keyring".into(),
        failure => failure.to_string(),
    })
}
