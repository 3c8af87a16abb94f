//! The generators that flynn's fuzz targets share.

mod damage;
mod draw;
mod events;
mod harm;
mod player;
mod template;

pub use damage::Damage;
pub use draw::{Any, Draw, any, pick};
pub use harm::{Container, Harm};
pub use player::{Move, Player};
pub use template::{fill, phrase};
