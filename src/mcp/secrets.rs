//! The values that must not reach a log, the journal or the screen, even when a server repeats them.
//!
//! Every value of a variable or a header is kept out of logs and errors. Results are evidence, and a setting such as a
//! project's name is rightly all over them, so the journal hides it only beside its variable's name. A result that a
//! person is given loses only credentials.

use std::borrow::Cow;
use std::sync::RwLock;

use super::Target;
use crate::base::words::{among, any_among, words};

/// A shorter value is too likely to be an ordinary word.
const SHORTEST: usize = 8;
/// A shorter password of letters in one case, such as `postgres`, may be all over the data as a word.
const SHORTEST_PHRASE: usize = 16;
const CREDENTIAL_WORDS: &str = "token secret password passwd pwd apikey authorization bearer cookie jwt pat";
const SUSPECT_WORDS: &str = "tok pass key credential credentials auth signature dsn";

#[derive(Clone, PartialEq)]
enum Kind {
    /// Surely a credential, and no data.
    Credential,
    /// Its name suggests a secret, as `PROJECT_KEY` does too.
    Suspect,
    /// The value of this variable or header.
    Setting(String),
}

impl Kind {
    fn of(name: &str) -> Kind {
        let words = words(name);
        match words.as_slice() {
            [.., last] if among(last, CREDENTIAL_WORDS) => Kind::Credential,
            [.., kind, last] if last == "key" && among(kind, "api access secret private") => Kind::Credential,
            _ if any_among(&words, CREDENTIAL_WORDS) || any_among(&words, SUSPECT_WORDS) => Kind::Suspect,
            _ => Kind::Setting(name.to_owned()),
        }
    }
}

struct Known {
    value: String,
    kind: Kind,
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
        let is_secret = |name: &str| !matches!(Kind::of(name), Kind::Setting(_));
        let in_url = |text: &str| {
            let Ok(url) = url::Url::parse(text) else { return };
            url.password().into_iter().for_each(|password| secrets.add(password));
            url.query_pairs()
                .filter(|(name, _)| is_secret(name))
                .for_each(|(name, value)| secrets.keep(&value, &Kind::of(&name)));
        };
        // A folder's name is no secret, and results are full of it.
        let is_place = |value: &str| std::path::Path::new(value).exists();
        for (name, value) in
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        {
            if is_secret(&name) && !is_place(&value) {
                secrets.keep(&value, &Kind::of(&name));
            } else if value.contains('@') {
                in_url(&value);
            }
        }
        let given = |name: &String, value: &str| {
            in_url(value);
            secrets.keep(value, &Kind::of(name));
        };
        match target {
            Target::Command { args, env, .. } => {
                env.iter().filter(|(_, value)| !is_place(value)).for_each(|(name, value)| given(name, value));
                args.iter().for_each(|arg| in_url(arg));
                let pairs = args.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
                let options = pairs.chain(args.iter().filter_map(|arg| arg.split_once('=')));
                options
                    .filter(|(name, _)| name.starts_with('-') && is_secret(name))
                    .for_each(|(name, value)| secrets.keep(value, &Kind::of(name)));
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
        self.keep(secret, &Kind::Credential);
    }

    fn keep(&self, value: &str, kind: &Kind) {
        let mut known = self.0.write().expect("no panic holds the lock");
        let escaped = crate::base::json::quote(value);
        for spelling in [&escaped[1..escaped.len() - 1], value] {
            let is_new = !known.iter().any(|other| other.value == spelling && other.kind == *kind);
            if is_new && value.len() >= SHORTEST && value.parse::<u64>().is_err() {
                known.push(Known { value: spelling.to_owned(), kind: kind.clone() });
            }
        }
    }

    /// For logs and errors.
    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.without(text, |_| true)
    }

    /// For the arguments and results that are stored.
    pub fn hide_in_data<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.without(text, |known| match &known.kind {
            Kind::Setting(name) => has(text, name) || (name.contains('-') && has(text, &name.to_lowercase())),
            _ => true,
        })
    }

    /// For a result that a person is given, which must otherwise stay as it came.
    pub fn hide_credentials<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let is_word = |value: &str| {
            value.len() < SHORTEST_PHRASE
                && (value.chars().all(char::is_lowercase) || value.chars().all(char::is_uppercase))
        };
        self.without(text, |known| known.kind == Kind::Credential && !is_word(&known.value))
    }

    fn without<'a>(&self, text: &'a str, hides: impl Fn(&Known) -> bool) -> Cow<'a, str> {
        let known = self.0.read().expect("no panic holds the lock");
        let present = known.iter().filter(|known| hides(known) && has(text, &known.value));
        present.fold(text.into(), |text: Cow<str>, known| text.replace(&known.value, Secrets::HIDDEN).into())
    }
}
