//! The generators that flynn's fuzz targets share.

mod damage;
mod draw;
mod events;
mod template;

pub use damage::Damage;
pub use draw::{Any, Draw, any, pick};
pub use template::{fill, phrase};
