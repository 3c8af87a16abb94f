//! Values from the fuzzer's bytes, drawn so that they often meet each other and their limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use arbitrary::{Arbitrary, Unstructured};
use flynn_core::Text;

/// More than the core's limit on reads at once.
const LONGEST_LIST: usize = 12;
/// Names that grants, tools and calls must have in common for anything to run.
const WORDS: &[&str] = &["read", "write", "", "/p", "/p/a", "/p/../b", "/", " ", "image/png"];

/// Like [`Arbitrary`], which this crate cannot implement for the core's types.
pub trait Draw {
    /// Never fails: once the bytes run out, each choice is the first.
    fn draw(u: &mut Unstructured<'_>) -> Self;
}

/// Makes a [`Draw`] type [`Arbitrary`].
#[derive(Clone, Debug)]
pub struct Any<T>(pub T);

impl<T: Draw> Arbitrary<'_> for Any<T> {
    fn arbitrary(u: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(Self(any(u)))
    }
}

/// A value of the type that is wanted.
pub fn any<T: Draw>(u: &mut Unstructured<'_>) -> T {
    T::draw(u)
}

/// One of `options`.
pub fn pick<T: Copy>(u: &mut Unstructured<'_>, options: &[T]) -> T {
    options[usize::from(any::<u8>(u)) % options.len()]
}

/// True once in eight.
pub(crate) fn rarely(u: &mut Unstructured<'_>) -> bool {
    any::<u8>(u) % 8 == 7
}

impl Draw for u8 {
    fn draw(u: &mut Unstructured<'_>) -> Self {
        u.arbitrary().unwrap_or_default()
    }
}

impl Draw for bool {
    fn draw(u: &mut Unstructured<'_>) -> Self {
        pick(u, &[false, true])
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Draw for $type {
            fn draw(u: &mut Unstructured<'_>) -> Self {
                match any::<u8>(u) {
                    small @ 0..128 => (small % 8).into(),
                    power @ 128..224 => 1 << (u32::from(power) % Self::BITS),
                    near @ 224..232 => Self::MAX - Self::from(near % 2),
                    232..236 => Self::MIN,
                    _ => u.arbitrary().unwrap_or_default(),
                }
            }
        }
    )*};
}
integers!(u32, u64, i32, i64);

impl Draw for String {
    fn draw(u: &mut Unstructured<'_>) -> Self {
        match any::<u8>(u) {
            0..200 => pick(u, WORDS).into(),
            // Either side of the sizes at which text becomes a blob, and a context looks truncated.
            200..208 => "x".repeat(pick(u, &[1023, 1024, 20_000])),
            length => {
                let length = usize::from(length % 48).min(u.len());
                String::from_utf8_lossy(u.bytes(length).unwrap_or_default()).into()
            }
        }
    }
}

impl Draw for Text {
    fn draw(u: &mut Unstructured<'_>) -> Self {
        any::<String>(u).into()
    }
}

impl<T: Draw> Draw for Option<T> {
    fn draw(u: &mut Unstructured<'_>) -> Self {
        any::<bool>(u).then(|| any(u))
    }
}

impl<T: Draw> Draw for Vec<T> {
    fn draw(u: &mut Unstructured<'_>) -> Self {
        std::iter::from_fn(|| any(u)).take(LONGEST_LIST).collect()
    }
}

impl<T: Draw> Draw for Arc<T> {
    fn draw(u: &mut Unstructured<'_>) -> Self {
        Self::new(any(u))
    }
}

impl<A: Draw, B: Draw> Draw for (A, B) {
    fn draw(u: &mut Unstructured<'_>) -> Self {
        (any(u), any(u))
    }
}

impl<K: Draw + Ord, V: Draw> Draw for BTreeMap<K, V> {
    fn draw(u: &mut Unstructured<'_>) -> Self {
        any::<Vec<_>>(u).into_iter().collect()
    }
}
