//! The right to send one call, once. Only this file can make one, and sending uses it up.

use serde::{Deserialize, Serialize};

use super::{Assessment, Classification, Effect, Grade, Policy, classify};
use crate::request::Call;

#[derive(Debug)]
pub struct Permit {
    call: Call,
    write: bool,
}

impl Permit {
    /// A permit if `call` is a read; otherwise why it must be held.
    pub fn to_read(call: &Call, policy: &Policy) -> Result<Permit, Classification> {
        match classify(call, policy) {
            Classification { effect: Effect::Read, .. } => Ok(Permit { call: call.clone(), write: false }),
            held => Err(held),
        }
    }

    pub fn call(&self) -> &Call {
        &self.call
    }

    pub fn is_write(&self) -> bool {
        self.write
    }
}

/// A person's yes to one exact call on one showing of the evidence. [`super::Review::approve`] makes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub(super) call: String,
    pub(super) definition: String,
    pub(super) grade: Grade,
    pub(super) repeat: Option<i64>,
    /// The open reads that were disclosed.
    pub(super) open: Vec<i64>,
}

impl Approval {
    /// The permit, if `call` on `server` is still what was approved and the evidence is no worse; otherwise why not.
    pub fn redeem(self, server: &str, call: &Call, now: &Assessment) -> Result<Permit, String> {
        if self.call != call.digest(server) {
            Err("the call is not the one that was approved".into())
        } else if self.definition != call.tool.digest() {
            Err("the tool's definition changed after the approval".into())
        } else if now.grade < self.grade {
            Err(format!("the grade worsened from {} to {}", self.grade.label(), now.grade.label()))
        } else if now.open().any(|read| !self.open.contains(&read.id)) {
            Err("the agent took another sample after the approval".into())
        } else if now.repeat.as_ref().is_some_and(|(ticket, _)| Some(*ticket) != self.repeat) {
            Err("the same call was sent after the approval".into())
        } else {
            Ok(Permit { call: call.clone(), write: true })
        }
    }
}
