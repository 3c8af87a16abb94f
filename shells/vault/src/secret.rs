//! A secret's value, and its name.

use std::fmt;

use zeroize::Zeroizing;

use crate::Error;

pub(crate) const MOST_NAME_BYTES: usize = 64;

/// Text that is zeroed when dropped, and shown only by [`expose`](Self::expose).
#[derive(Clone)]
pub struct Secret(Zeroizing<String>);

impl Secret {
    /// The longest secret.
    pub const MOST_BYTES: usize = 16 << 10;

    /// Trims white space and a byte order mark. Refuses what is then empty or too long, or holds a NUL.
    pub fn new(text: impl Into<String>) -> Result<Self, Error> {
        let text = Zeroizing::new(text.into());
        match text.trim_matches(|it: char| it.is_whitespace() || it == '\u{feff}') {
            "" => Err(Error::Empty),
            text if text.len() > Self::MOST_BYTES => Err(Error::TooLong),
            text if text.contains('\0') => Err(Error::NotText),
            text => Ok(Self(text.to_owned().into())),
        }
    }

    /// The value.
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::new(str::from_utf8(bytes).map_err(|_| Error::NotText)?)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// The normal form of a name, which is lower case. A name is ASCII letters, digits and `-_.`.
pub fn check_name(name: &str) -> Result<String, Error> {
    let is_valid = (1..=MOST_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    is_valid.then(|| name.to_ascii_lowercase()).ok_or(Error::BadName)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_trimmed_bounded_and_not_shown() {
        let secret = Secret::new("\u{feff} one\ntwo\r\n").unwrap();
        assert_eq!(secret.expose(), "one\ntwo");
        assert_eq!(format!("{secret:?}"), "Secret(..)");
        assert_eq!(Secret::new("\u{feff}\r\n").unwrap_err(), Error::Empty);
        assert_eq!(Secret::new("k\0e\0y\0").unwrap_err(), Error::NotText);
        assert!(Secret::new("x".repeat(Secret::MOST_BYTES) + "\n").is_ok());
        assert_eq!(Secret::new("x".repeat(Secret::MOST_BYTES + 1)).unwrap_err(), Error::TooLong);
    }

    #[test]
    fn names_have_a_normal_form() {
        assert_eq!(check_name("My-Key_2.0").unwrap(), "my-key_2.0");
        for name in ["", "a b", "a/b", "a]", "é", &"a".repeat(65)] {
            assert_eq!(check_name(name), Err(Error::BadName));
        }
    }
}
