//! Which calls are writes, what evidence stands behind one, and the permit without which nothing is sent.

mod change;
mod effect;
mod evidence;
pub mod finding;
mod grade;
mod permit;
mod programs;
mod review;
mod verbs;

pub use change::{Change, Reach};
pub use effect::{Classification, Effect, Policy, classify, classify_tool};
pub use evidence::{Evidence, Standing, Whole, wholes};
pub use grade::{Assessment, Grade, describes};
pub use permit::{Approval, Permit};
pub use review::{Request, Review, YOU};
