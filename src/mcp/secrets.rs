//! The values that must not reach a log, the journal or the screen, even when a server repeats them.

use std::borrow::Cow;
use std::sync::RwLock;

use super::Target;
use crate::base::words::{any_among, words};

/// A shorter value is too likely to be an ordinary word.
const SHORTEST: usize = 8;
const SECRET_WORDS: &str = "token secret password passwd pass key apikey credential credentials auth dsn pat";

#[derive(Default)]
pub struct Secrets(RwLock<Vec<String>>);

impl Secrets {
    pub fn of(target: &Target) -> Secrets {
        let secrets = Secrets::default();
        let is_secret = |name: &str| any_among(&words(name), SECRET_WORDS) && !name.ends_with("_SOCK");
        let in_url = |text: &str| {
            let Ok(url) = url::Url::parse(text) else { return };
            url.password().into_iter().for_each(|password| secrets.add(password));
            url.query_pairs().filter(|(name, _)| is_secret(name)).for_each(|(_, value)| secrets.add(&value));
        };
        for (name, value) in
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        {
            if is_secret(&name) {
                secrets.add(&value);
            } else if value.contains('@') {
                in_url(&value);
            }
        }
        match target {
            Target::Command { args, env, .. } => {
                // A folder's name is no secret, and results are full of it.
                env.values().filter(|value| !std::path::Path::new(value).exists()).for_each(|value| secrets.add(value));
                args.iter().for_each(|arg| in_url(arg));
                let pairs = args.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
                let options = pairs.chain(args.iter().filter_map(|arg| arg.split_once('=')));
                options
                    .filter(|(name, _)| name.starts_with('-') && is_secret(name))
                    .for_each(|(_, value)| secrets.add(value));
            }
            Target::Http { url, headers, .. } => {
                in_url(url);
                headers.values().for_each(|value| secrets.add(value.rsplit(' ').next().unwrap_or(value)));
            }
            Target::Builtin(_) => {}
        }
        secrets
    }

    pub fn add(&self, secret: &str) {
        let mut known = self.0.write().expect("no panic holds the lock");
        if secret.len() >= SHORTEST && secret.parse::<u64>().is_err() && !known.iter().any(|other| other == secret) {
            let escaped = crate::base::json::quote(secret);
            known.extend([&escaped[1..escaped.len() - 1], secret].map(str::to_owned));
            known.dedup();
        }
    }

    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let known = self.0.read().expect("no panic holds the lock");
        let present = known.iter().filter(|secret| memchr::memmem::find(text.as_bytes(), secret.as_bytes()).is_some());
        present.fold(text.into(), |text: Cow<str>, secret| text.replace(secret, "[hidden]").into())
    }
}
