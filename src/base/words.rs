//! Names compared by their words, so that `hasMore`, `has_more` and `Has More` are one spelling.

use foldhash::HashMap;

/// `name` in lower case, without separators.
pub fn squash(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The lower-case words of `name`, split at separators and at capitals.
pub fn words(name: &str) -> Vec<String> {
    let chars: Vec<char> = name.chars().collect();
    let mut words = vec![String::new()];
    for (index, &c) in chars.iter().enumerate() {
        let after_lower = index > 0 && !chars[index - 1].is_uppercase();
        let before_lower = chars.get(index + 1).is_some_and(|next| next.is_lowercase() && *next != 's');
        if !c.is_alphanumeric() || (c.is_uppercase() && (after_lower || before_lower)) {
            words.push(String::new());
        }
        if let (true, Some(word)) = (c.is_alphanumeric(), words.last_mut()) {
            word.extend(c.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Whether `word` is one of the space-separated `list`.
pub fn among(word: &str, list: &str) -> bool {
    let (list, word) = (list.as_bytes(), word.as_bytes());
    let is_edge = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_whitespace);
    let stands_at =
        |at: usize| list[at..].starts_with(word) && is_edge(list[..at].last()) && is_edge(list.get(at + word.len()));
    let found = word.first().is_some_and(|first| memchr::memchr_iter(*first, list).any(stands_at));
    found && !word.iter().any(u8::is_ascii_whitespace)
}

/// Whether any of `words` is one of the space-separated `list`.
pub fn any_among(words: &[String], list: &str) -> bool {
    words.iter().any(|word| among(word, list))
}

/// A table from spellings to meanings. A spelling may hold one `*`; exact ones win, then the first pattern.
pub struct Spellings<T> {
    exact: HashMap<&'static str, T>,
    patterns: Vec<(&'static str, &'static str, T)>,
}

impl<T: Copy> Spellings<T> {
    pub fn new(table: &[(T, &'static str)]) -> Self {
        let mut spellings = Spellings { exact: HashMap::default(), patterns: Vec::new() };
        for (meaning, list) in table {
            for spelling in list.split_ascii_whitespace() {
                match spelling.split_once('*') {
                    Some((start, end)) => spellings.patterns.push((start, end, *meaning)),
                    None => drop(spellings.exact.insert(spelling, *meaning)),
                }
            }
        }
        spellings
    }

    pub fn get(&self, name: &str) -> Option<T> {
        let name = squash(name);
        let fits = |start: &str, end: &str| name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end));
        let pattern = || self.patterns.iter().find(|(start, end, _)| fits(start, end)).map(|(.., meaning)| *meaning);
        self.exact.get(name.as_str()).copied().or_else(pattern)
    }
}

/// Whether `name` is what a row calls its own identifier.
pub fn is_own_id(name: &str) -> bool {
    among(&squash(name), "id rowid recordid uuid guid gid pk objectid oid rowkey primarykey")
}

/// Whether `name` holds an identifier, or a list of them, of anything.
pub fn is_id(name: &str) -> bool {
    let identifying = "id ids uuid uuids guid gid gids key keys pk sha arn number numbers no ref sku slug";
    is_own_id(name) || words(name).last().is_some_and(|last| among(last, identifying))
}
