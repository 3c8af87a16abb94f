//! The macOS Keychain.

use std::sync::mpsc;
use std::thread;

use security_framework::base::Result as Answer;
use security_framework::os::macos::keychain::SecKeychain;
use security_framework::passwords::{
    delete_generic_password, get_generic_password, set_generic_password,
};
use zeroize::Zeroizing;

use super::{Dialog, Keychain, SERVICE, silent};
use crate::{Error, Secret};

/// `errSecItemNotFound`
const NOT_FOUND: i32 = -25300;

pub(crate) struct System;

impl Keychain for System {
    fn get(&self, accounts: &[String], dialog: Dialog) -> Result<Vec<Option<Secret>>, Error> {
        let get = |account: &String| -> Answer<Option<Secret>> {
            let bytes = if_found(get_generic_password(SERVICE, account))?;
            Ok(bytes.and_then(|bytes| Secret::from_bytes(&Zeroizing::new(bytes)).ok()))
        };
        let accounts = accounts.to_vec();
        wait(dialog, move || accounts.iter().map(get).collect())
    }

    fn put(&self, account: &str, secret: &Secret, dialog: Dialog) -> Result<(), Error> {
        let (account, secret) = (account.to_owned(), secret.clone());
        wait(dialog, move || set_generic_password(SERVICE, &account, secret.expose().as_bytes()))
    }

    fn delete(&self, account: &str, dialog: Dialog) -> Result<(), Error> {
        let account = account.to_owned();
        wait(dialog, move || if_found(delete_generic_password(SERVICE, &account)).map(drop))
    }
}

fn if_found<T>(answer: Answer<T>) -> Answer<Option<T>> {
    match answer {
        Err(failure) if failure.code() == NOT_FOUND => Ok(None),
        answer => answer.map(Some),
    }
}

/// The calls cannot be cancelled, so one that takes too long is left on its thread.
fn wait<T: Send + 'static>(
    dialog: Dialog,
    work: impl FnOnce() -> Answer<T> + Send + 'static,
) -> Result<T, Error> {
    let (sender, answer) = mpsc::channel();
    let call = move || {
        let quiet = (dialog == Dialog::Never).then(SecKeychain::disable_user_interaction);
        let answer = quiet.transpose().and_then(|_until_dropped| work());
        _ = sender.send(answer);
    };
    thread::Builder::new().spawn(call).map_err(Error::other)?;
    let answer = answer.recv_timeout(dialog.patience()).map_err(|_| silent())?;
    answer.map_err(|failure| Error::Keychain(failure.to_string()))
}
