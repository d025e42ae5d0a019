//! The values that must not reach a log, the journal or the screen, even when a server repeats them.
//!
//! Every value of a variable or a header is kept out of logs and errors. Results are evidence, and a setting such as a
//! project's name is rightly all over them, so there it is hidden only beside its variable's name.

use std::borrow::Cow;
use std::sync::RwLock;

use super::Target;
use crate::base::words::{any_among, words};

/// A shorter value is too likely to be an ordinary word.
const SHORTEST: usize = 8;
const SECRET_WORDS: &str =
    "token tok secret password passwd pass pwd key apikey credential credentials auth authorization
    bearer cookie signature jwt dsn pat";

struct Known {
    value: String,
    /// The variable or header, if this may be a mere setting.
    setting: Option<String>,
}

#[derive(Default)]
pub struct Secrets(RwLock<Vec<Known>>);

fn has(text: &str, part: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), part.as_bytes()).is_some()
}

impl Secrets {
    pub const HIDDEN: &str = "[hidden]";

    pub fn of(target: &Target) -> Secrets {
        let secrets = Secrets::default();
        let is_secret = |name: &str| any_among(&words(name), SECRET_WORDS);
        let in_url = |text: &str| {
            let Ok(url) = url::Url::parse(text) else { return };
            url.password().into_iter().for_each(|password| secrets.add(password));
            url.query_pairs().filter(|(name, _)| is_secret(name)).for_each(|(_, value)| secrets.add(&value));
        };
        // A folder's name is no secret, and results are full of it.
        let is_place = |value: &str| std::path::Path::new(value).exists();
        for (name, value) in
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        {
            if is_secret(&name) && !is_place(&value) {
                secrets.add(&value);
            } else if value.contains('@') {
                in_url(&value);
            }
        }
        let given = |name: &String, value: &str| {
            in_url(value);
            secrets.keep(value, Some(name).filter(|name| !is_secret(name)));
        };
        match target {
            Target::Command { args, env, .. } => {
                env.iter().filter(|(_, value)| !is_place(value)).for_each(|(name, value)| given(name, value));
                args.iter().for_each(|arg| in_url(arg));
                let pairs = args.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
                let options = pairs.chain(args.iter().filter_map(|arg| arg.split_once('=')));
                options
                    .filter(|(name, _)| name.starts_with('-') && is_secret(name))
                    .for_each(|(_, value)| secrets.add(value));
            }
            Target::Http { url, headers, .. } => {
                in_url(url);
                headers.iter().for_each(|(name, value)| given(name, value.rsplit(' ').next().unwrap_or(value)));
            }
            Target::Builtin(_) => {}
        }
        secrets
    }

    pub fn add(&self, secret: &str) {
        self.keep(secret, None);
    }

    fn keep(&self, value: &str, setting: Option<&String>) {
        let mut known = self.0.write().expect("no panic holds the lock");
        let escaped = crate::base::json::quote(value);
        for spelling in [&escaped[1..escaped.len() - 1], value] {
            let is_new = !known.iter().any(|other| other.value == spelling && other.setting.as_ref() == setting);
            if is_new && value.len() >= SHORTEST && value.parse::<u64>().is_err() {
                known.push(Known { value: spelling.to_owned(), setting: setting.cloned() });
            }
        }
    }

    /// For logs and errors.
    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.without(text, |_| true)
    }

    /// For arguments and results.
    pub fn hide_in_data<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.without(text, |setting| {
            has(text, setting) || (setting.contains('-') && has(text, &setting.to_lowercase()))
        })
    }

    fn without<'a>(&self, text: &'a str, hides_setting: impl Fn(&str) -> bool) -> Cow<'a, str> {
        let known = self.0.read().expect("no panic holds the lock");
        let present =
            known.iter().filter(|known| has(text, &known.value) && known.setting.as_deref().is_none_or(&hides_setting));
        present.fold(text.into(), |text: Cow<str>, known| text.replace(&known.value, Secrets::HIDDEN).into())
    }
}
