//! Values that every layer shares: exact JSON, comparable cells, names, and text that is safe to show.

pub mod json;
pub mod scalar;
mod shared;
pub mod text;
pub mod words;

pub use scalar::Scalar;
pub use shared::Text;

use sha2::{Digest, Sha256};

/// A 128-bit digest of `parts`, in hexadecimal. Lengths are hashed too, so parts cannot run together.
pub fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part.as_bytes());
    }
    let bytes = hasher.finalize();
    format!("{:032x}", bytes.iter().take(16).fold(0u128, |all, byte| all << 8 | u128::from(*byte)))
}
