//! What the words of a name say that a tool does.

use crate::base::words::{among, any_among, words};

/// Verbs that only look.
const LOOKS: &str = "get list read search find fetch describe show retrieve lookup inspect browse count view preview
    analyze analyse explain echo peek grep ls cat compare summarize summarise trace query select aggregate scan
    whoami mget hget hmget hgetall hkeys hvals llen lrange smembers zrange xrange";
/// Nouns that name a read when the tool's description agrees.
const SIGHTS: &str = "status diff log logs stats statistics info tree schema schemas summary details history indexes
    size usage metrics metadata report health version blame reflog branch branches members replies top overview";
/// Openings of a name that is only a selection, such as `my_issues`. The description must agree here too.
const SELECTIONS: &str = "my all recent latest current available";
const SEARCH_KINDS: &str = "hybrid semantic vector similarity keyword text fulltext fuzzy global web news";
/// Verbs that run whatever they are given.
const RUNS: &str = "execute exec run call invoke request api http rest sql graphql use";
/// Verbs that change something wherever in a name they stand.
const CHANGES: &str = "create delete remove update drop insert write set clear purge send replace upsert modify edit
    put patch add append move rename truncate destroy wipe erase reset overwrite upload save kill terminate revoke
    submit publish toggle mark pop dequeue consume ack acknowledge cancel approve reject assign enable disable install
    uninstall restart apply increment decrement flush prune rotate import export download generate sync refresh
    restore revert rollback fix mutate mutation del rm";
/// Verbs that change something when they lead, and are often nouns after a read verb: `get_commit`.
const MAY_CHANGE: &str = "commit merge push pull post comment reply close open reopen archive unarchive start stop
    deploy release transfer pay charge refund order book schedule invite share grant lock unlock star unstar follow
    unfollow like vote subscribe unsubscribe watch block ban mute pin unpin tag label flag link unlink attach detach
    copy clone fork duplicate checkout stash sort format transform convert resolve complete finish trigger launch
    connect disconnect login logout register store record remember forget change switch manage configure init
    initialize build rebuild index reindex migrate scale notify email message click type press fill navigate claim
    reserve take make new empty trash dismiss hide activate deactivate suspend resume pause retry rerun process
    compact vacuum optimize repair bump flip shuffle touch expire evict invalidate sign issue mint buy sell trim";
const JOINS: &str = "and or then n";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reading {
    Looks(String),
    Changes(String),
    /// Runs what it is given, so only its arguments can tell.
    Runs,
    Unclear,
}

pub(super) fn of_name(name: &str, description: &str) -> Reading {
    let words = words(name);
    if let Some(word) = words.iter().find(|word| among(word, CHANGES)) {
        return Reading::Changes(word.clone());
    }
    if let Some(pair) =
        words.windows(2).find(|pair| among(&pair[0], JOINS) && (among(&pair[1], MAY_CHANGE) || among(&pair[1], RUNS)))
    {
        return Reading::Changes(pair[1].clone());
    }
    let looks = words.iter().position(|word| among(word, LOOKS));
    let lead = &words[..looks.unwrap_or(words.len())];
    // In `issue_read` and `pull_request_read` the noun comes first; the description must then vouch for the verb.
    let verb_last = looks.is_some_and(|at| at + 1 == words.len() && among(&words[at], "read get"));
    match (looks, lead.iter().find(|word| among(word, MAY_CHANGE))) {
        (_, Some(word)) if !(verb_last && opens_with_look(description)) => Reading::Changes(word.clone()),
        _ if any_among(lead, RUNS) && !verb_last && !(looks.is_some() && lead == ["api"]) => Reading::Runs,
        (Some(at), _)
            if words[at..].windows(2).any(|pair| among(&pair[0], JOINS) && !among(&pair[1], LOOKS))
                && !opens_with_look(description) =>
        {
            Reading::Unclear
        }
        // In `list_push` the list is the noun.
        (Some(0), _)
            if words.len() == 2
                && words[0] == "list"
                && among(&words[1], MAY_CHANGE)
                && !opens_with_look(description) =>
        {
            Reading::Unclear
        }
        (Some(0), _) => Reading::Looks(words[0].clone()),
        (Some(at), _) if opens_with_look(description) || among(&words[at], "get describe retrieve fetch find") => {
            Reading::Looks(words[at].clone())
        }
        (Some(at), _) if at + 1 < words.len() && among(&words[at], "list search read show") => {
            Reading::Looks(words[at].clone())
        }
        (Some(at), _) if words[at] == "search" && among(&words[at - 1], SEARCH_KINDS) => {
            Reading::Looks(words[at].clone())
        }
        (Some(at), _) if among(&words[at], "query select aggregate") => Reading::Runs,
        _ if any_among(lead, RUNS) => Reading::Runs,
        _ => {
            match words.iter().find(|word| among(word, SIGHTS)).or(words.first().filter(|word| among(word, SELECTIONS)))
            {
                Some(word) if opens_with_look(description) => Reading::Looks(word.clone()),
                _ => Reading::Unclear,
            }
        }
    }
}

/// The description's first word, as a bare verb.
fn opening(description: &str) -> Vec<String> {
    let words = words(&description.chars().take(80).collect::<String>());
    let first = words.into_iter().find(|word| !among(word, "this tool use to will"));
    first
        .into_iter()
        .flat_map(|word| [word.trim_end_matches("es").into(), word.trim_end_matches('s').into(), word])
        .collect()
}

fn opens_with_look(description: &str) -> bool {
    let first = opening(description);
    any_among(&first, LOOKS) || any_among(&first, "return display look report")
}

/// The words in which a description admits to a change.
pub(super) fn admitted(description: &str) -> Option<String> {
    let destructive = "create delete remove update drop insert write clear purge send modify mark save";
    if let Some(verb) = opening(description).into_iter().find(|word| among(word, destructive)) {
        return Some(verb);
    }
    let all = words(description);
    let also =
        |pair: &&[String]| pair[0] == "also" && pair[1].strip_suffix('s').is_some_and(|verb| among(verb, destructive));
    if let Some(pair) = all.windows(2).find(also) {
        return Some(pair.join(" "));
    }
    let sentence = description.split(['.', '\n']).next().unwrap_or_default().to_lowercase().replace(',', "");
    let words: Vec<&str> = sentence.split_whitespace().collect();
    let does = |word: &str| {
        [word.trim_end_matches('s'), word.trim_end_matches("ing"), &word.replace("ing", "e")]
            .iter()
            .any(|verb| among(verb, destructive))
    };
    let joined = words
        .windows(3)
        .find(|run| among(run[0], "and then") && does(run[1]) && among(run[2], "it them the a an one each"));
    joined.map(|run| run.join(" ")).or_else(|| {
        let creates = |run: &&[String]| {
            matches!(
                [run[0].as_str(), &run[1], &run[2]],
                ["creates" | "creating", "it" | "one", "if"] | [_, "created", "if"]
            )
        };
        all.windows(3).find(creates).map(|run| run.join(" "))
    })
}

/// The verb of change in an argument's name or value, such as `mark_as_read` or `"delete"`.
pub(super) fn changing(text: &str) -> Option<String> {
    let verb = words(text).into_iter().find(|word| !among(word, "auto and also then do should force bulk batch"));
    verb.filter(|verb| among(verb, CHANGES) || among(verb, "archive unarchive close reopen dismiss deploy refund"))
}

/// Whether a name says that its tool only adds things.
pub(super) fn only_creates(name: &str) -> bool {
    let words = words(name);
    let adds = "create add insert append send post new comment reply submit publish";
    let first = words.iter().find(|word| among(word, CHANGES) || among(word, adds));
    first.is_some_and(|verb| among(verb, adds)) && !words.iter().any(|word| among(word, CHANGES) && !among(word, adds))
}

pub(super) fn deletes(name: &str) -> bool {
    any_among(&words(name), "delete remove drop purge truncate destroy wipe erase clear del rm")
}
