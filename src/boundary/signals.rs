//! The families of completeness signals, their spellings, and where a result has them.

use std::sync::LazyLock;

use serde_json::Value;

use super::failure::FAILED_STATES;
use super::{nested, prose, siblings};
use crate::base::Text;
use crate::base::json::{self, plain_value};
use crate::base::scalar::count;
use crate::base::words::{Spellings, among, is_own_id, squash};
use crate::request::Call;
use crate::request::profile::Profile;
use crate::table::{Body, Field, Origin, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// True is partial; false is an explicit end.
    More,
    /// True is an explicit end; false is partial.
    Done,
    /// True is partial; false says that the server cut nothing.
    Truncated,
    Sampled,
    /// As [`Family::Truncated`], the other way round.
    Whole,
    /// Set is partial; unset says nothing.
    Hint,
    /// Set means that something is missing which paging would not bring.
    Flaw,
    Total,
    SourceTotal,
    Returned,
    /// A count that may be the total or only the page's length.
    Count,
    Pages,
    Cursor,
    /// Set on a page after the first.
    Previous,
    Offset,
    Page,
    PageSize,
    Filters,
    /// The data went to a file.
    Receipt,
    /// `gte` marks the total as a floor.
    Relation,
}

static SPELLINGS: LazyLock<Spellings<Family>> = LazyLock::new(|| {
    Spellings::new(&[
        (
            Family::More,
            "more hasmore* *hasmore hasnext* ismore more*available moreresults morerecords morerows moreitems morepages
             moredata moreexist* more*remaining nextpageexists moreitemsincollection hasadditional* morepossible",
        ),
        (Family::Done, "done islast islastpage isdone exhausted eof endofresults endofstream endoflist endofdata \
            nomore* atend scancomplete"),
        (Family::Whole, "complete iscomplete resultscomplete isexhaustive allreturned"),
        (Family::Truncated, "truncated istruncated wastruncated resulttruncated resultstruncated rowstruncated \
            capped iscapped"),
        (Family::Sampled, "sampled issampled issample wassampled"),
        (
            Family::Flaw,
            "incomplete* isincomplete timedout terminatedearly *thresholding dataloss* samplingmetadata* containssampleddata
             errors partialfailure* unreachable*
             unreadable* inaccessible* skipped* *skipped excluded*s",
        ),
        (
            Family::Hint,
            "*truncated truncated* truncation* partial ispartial partialresult* limited islimited *limitreached *limithit
             hitlimit limitexceeded exceeded*limit appliedlimits omitted *omitted omitted*s omittedcount skipped remaining
             remaining*count remainingrows remainingitems remainingresults overflow clipped *capped ispreview
             *islowerbound droppedrows droppedrecords rowsdropped",
        ),
        (Family::SourceTotal, "rowsinsheet rowsintable rowsinsource sourcetotal sourcerows sheetrows tablerows \
            unfilteredcount recordstotal"),
        (
            Family::Total,
            "total totalcount counttotal totalsize totalrows totalrowcount rowstotal totalresults totalresultcount totalitems
             totalitemcount totalrecords totalrecordcount totalhits totalmatches totalmatched totalmatching totalelements
             totalentries totaldocs totaldocuments totalfound totalavailable rowsinfilter queryresultscount numfound nbhits
             matchingrows matchedrows rowsmatched rowsmatching matchingcount filteredcount recordsfiltered odatacount
             fullcount overallcount numbermatched",
        ),
        (Family::Returned, "rowsactual returned returned*s returnedcount *sreturned numreturned numberreturned \
            shown showing showncount *sshown"),
        (
            Family::Count,
            "count rowcount rowscount numrows numresults resultcount resultscount itemcount recordcount matchcount found size
             totallines estimatedtotal* resultsizeestimate approximate*count rowsbeforelimit*
             totalnumberof* *beforelimit *beforetruncation originalcount originalrowcount",
        ),
        (Family::Pages, "totalpages pagecount numpages nbpages pages lastpage totalpagecount totalnumberofpages"),
        (
            Family::Previous,
            "hasprevious* hasprev hasprevpage previous prev prevpage previouspage prevcursor previouscursor prevpagetoken",
        ),
        (Family::Hint, "nextpageavailable"),
        (
            Family::Cursor,
            "next cursor endcursor aftercursor after marker bookmark continue continuation continuation* pagetoken
             pagination*token pagination*cursor nexttoken nextpage* next*cursor next*marker next*url next*uri next*link
             next*offset next*continuationtoken nextrange nextstart* nextindex nextskip nextrow nextkey odatanextlink
             scrollid lastevaluatedkey resumetoken searchafter nextbatch nextchunk*",
        ),
        (Family::Offset, "offset startat skip"),
        (Family::Page, "page currentpage pagenumber"),
        (Family::PageSize, "limit maxresults pagesize perpage maxrows rowlimit hitsperpage appliedlimit"),
        (Family::Filters, "filtersapplied appliedfilters activefilters"),
        (Family::Receipt, "byteswritten savedto writtento"),
        (Family::Relation, "relation totalrelation"),
    ])
});

/// Objects that describe the rows beside them.
const DESCRIBERS: &str = "metadata meta pageinfo pagination paging page pager responsemetadata resultinfo info links
    next cursor cursors total summary stats completeness sampling headers";
/// False is partial; true is too weak to prove anything.
const CAVEATS: &str = "last jobcomplete querycomplete exhaustivenbhits numfoundexact totalexact totalisexact";
/// Values of a status beside the rows which say that the rows are not all there.
const UNFINISHED: &str = "partial truncated incomplete sampled running inprogress scheduled queued";
/// What a warning beside the rows says when some of the source was not read.
const LOSSES: &str = "skipp|could not be|couldn't be|could not read|cannot read|unreadable|inaccessible|unreachable|\
    permission denied|access denied|failed to|timed out|not searched|not included|not indexed";
/// A field's value is decoded only up to this size.
const MOST_VALUE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Signal {
    pub family: Family,
    pub path: String,
    pub name: String,
    pub value: Value,
    /// `None` for a signal in prose.
    pub origin: Option<Origin>,
    /// Plainly about the main rows, so it can prove them whole or count them.
    pub covers: bool,
}

impl Signal {
    pub(super) fn new(family: Family, path: &str, name: &str, value: Value) -> Signal {
        Signal { family, path: path.to_owned(), name: name.to_owned(), value, origin: None, covers: true }
    }

    pub fn count(&self) -> Option<u64> {
        count(&self.value)
    }

    /// Whether it speaks of some number of rows without being a count: `"about 70"`, `"1.2k"`, `1e30`.
    pub(super) fn is_vague(&self) -> bool {
        let text = plain_value(&self.value);
        let is_amount =
            text.starts_with('-') || (self.value.is_number() && !text.contains(['e', 'E']) && text.contains('.'));
        self.count().is_none() && !is_amount && text.contains(|c| ('1'..='9').contains(&c))
    }

    /// The value as a flag: anything but false, zero and nothing is set. Null is neither.
    pub fn flag(&self) -> Option<bool> {
        let unset = among(&plain_value(&self.value).to_lowercase(), "false no 0 [] {} none null");
        (!self.value.is_null()).then(|| !unset && self.value != "")
    }

    /// Whether the value is a plain yes or no. Only such a flag can prove a result whole.
    pub(super) fn is_plain_flag(&self) -> bool {
        among(&plain_value(&self.value).to_lowercase(), "true false yes no 1 0")
    }

    /// `metadata.isSampled is true`.
    pub fn told(&self) -> String {
        if self.name.is_empty() {
            return format!("{} {}", self.path, plain_value(&self.value));
        }
        format!("{} is {}", self.path, crate::base::text::clip(&self.value.to_string(), 60))
    }
}

pub fn family(name: &str) -> Option<Family> {
    SPELLINGS.get(name)
}

/// Whether a list under this name is of things that the result leaves out.
pub fn lists_losses(name: &str) -> bool {
    family(name) == Some(Family::Flaw) || among(&squash(name), "skipped omitted")
}

/// Whether `name` is the total of the list `noun`, as `totalfiles` is of `files`. Both are squashed.
pub(super) fn is_total_of(name: &str, noun: &str) -> bool {
    name.strip_prefix("total").or(name.strip_suffix("total")) == Some(noun)
}

pub fn is_signal(name: &str) -> bool {
    family(name).is_some() || among(&squash(name), DESCRIBERS)
}

/// Every signal in a result. A profile also picks the main table.
pub(super) fn gather(call: &Call, body: &mut Body) -> Vec<Signal> {
    let mut signals = Vec::new();
    let claimed =
        call.tool.profile.as_ref().map(|profile| from_profile(profile, body, &mut signals)).unwrap_or_default();
    let mapped: Vec<Family> = signals.iter().map(|signal| signal.family).collect();
    let fields = body.fields.iter().filter(|field| !claimed.contains(&field.path));
    signals
        .extend(fields.filter_map(|field| from_field(field, body)).filter(|signal| !mapped.contains(&signal.family)));
    signals.extend(prose::signals(body, call));
    signals.extend(body.tables.iter().flat_map(nested::signals).chain(siblings::cut(body)));
    let mut seen = foldhash::HashSet::default();
    signals.retain(|signal| seen.insert((signal.path.clone(), signal.family as u8, signal.value.to_string())));
    signals
}

fn from_field(field: &Field, body: &Body) -> Option<Signal> {
    let owner = field.owner();
    let (parent, owner_name) = owner.rsplit_once('.').unwrap_or(("", owner));
    let table = body.table();
    let noun = squash(table.map_or("rows", |table| table.place().1));
    let name = squash(["x-", "X-", "x_"].iter().find_map(|mark| field.name.strip_prefix(mark)).unwrap_or(&field.name));
    let in_record = || body.fields.iter().any(|other| other.owner() == owner && is_own_id(&other.name));
    if let Some((family, value)) = by_value(&name, &squash(owner_name), &field.value)
        && table.is_some()
        && !in_record()
    {
        return Some(Signal { origin: Some(field.origin), ..Signal::new(family, &field.path, &field.name, value) });
    }
    let family = match name.as_str() {
        "value" if squash(owner_name) == "total" => Family::Total,
        "href" | "url" if squash(owner_name) == "next" => Family::Cursor,
        _ if is_total_of(&name, &noun) => Family::Total,
        _ if name.strip_suffix("count").is_some_and(|stem| stem.len() > 2 && noun.starts_with(stem)) => Family::Count,
        _ => family(&name)?,
    };
    let value: Value = serde_json::from_str(Some(&*field.value).filter(|json| json.len() < MOST_VALUE_BYTES)?).ok()?;
    let family = match (family, &value) {
        (Family::Offset, Value::String(_)) if count(&value).is_none() => Family::Cursor,
        (Family::Pages, Value::Bool(_)) => Family::Done,
        (Family::Cursor, Value::Bool(_)) => Family::More,
        (Family::Cursor, Value::Number(_)) if name == "after" => return None,
        _ => family,
    };
    let holds = |ancestor: &str, path: &str| {
        ancestor.is_empty()
            || path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let mut described = (owner, parent, owner_name);
    while among(&squash(described.2), DESCRIBERS) {
        let (parent, name) = described.1.rsplit_once('.').unwrap_or(("", described.1));
        described = (described.1, parent, name);
    }
    // Each table of the same kind must be covered, or one statement's flag would vouch for another's rows.
    let alike = body.tables.iter().filter(|other| table.is_some_and(|main| main.place().1 == other.place().1));
    let near =
        alike.clone().all(|other| holds(described.0, &other.path)) && (table.is_some() || !described.0.contains('.'));
    // Nor does a flag inside one list's envelope vouch for a longer list of records outside it.
    let outweighs = |other: &Table| {
        !holds(described.0, &other.path)
            && Some(other.len()) > body.table().map(Table::len)
            && other.own_key().is_some()
    };
    let near = near && !body.tables.iter().any(outweighs);
    // In a record with a list in it, `total` is a price and `done` is a task's state.
    let vague = among(
        &name,
        "total count size done complete iscomplete isdone page pages next previous remaining limit offset",
    );
    if vague && (!near || table.is_none() || in_record()) && !(among(&name, "next done") && table.is_some() && !near) {
        return None;
    }
    Some(Signal { origin: Some(field.origin), covers: near, ..Signal::new(family, &field.path, &field.name, value) })
}

/// A field whose name says little, and whose value says that rows are missing.
fn by_value(name: &str, owner: &str, json: &str) -> Option<(Family, Value)> {
    let text = json::plain(Some(json).filter(|json| json.len() < MOST_VALUE_BYTES)?);
    let family = match name {
        "link" | "links" => return Some((Family::Cursor, next_link(json)?.into())),
        _ if text == "false" && among(name, CAVEATS) => Family::Whole,
        "status" | "completeness" if among(&squash(&text), UNFINISHED) => Family::Hint,
        "status" | "state" if among(&squash(&text), FAILED_STATES) => Family::Hint,
        "samplerate" | "samplingrate" | "samplefraction" if text.starts_with("0.") => Family::Sampled,
        "enabled" | "applied" if owner == "sampling" && text == "true" => Family::Sampled,
        "warning" | "warnings" | "notice" | "note"
            if LOSSES.split('|').any(|loss| text.to_lowercase().contains(loss)) =>
        {
            Family::Flaw
        }
        "failed" if owner == "shards" && text != "0" => Family::Flaw,
        _ if text.ends_with('+') && family(name) == Some(Family::Total) => Family::Hint,
        _ => return None,
    };
    Some((family, serde_json::from_str(json).ok()?))
}

/// The address marked `next` in a Link header, or in a list of `{rel, href}`.
fn next_link(json: &str) -> Option<String> {
    match serde_json::from_str(json).ok()? {
        Value::String(header) => header.split('<').find_map(|link| {
            let (address, marks) = link.split_once('>')?;
            squash(marks).contains("relnext").then(|| address.to_owned())
        }),
        Value::Array(links) => {
            let next = links.iter().find(|link| link["rel"] == "next" || link["relation"] == "next")?;
            next["href"].as_str().or(next["url"].as_str()).map(Into::into)
        }
        _ => None,
    }
}

/// Adds the profile's signals, and returns the paths that inference must leave alone.
fn from_profile(profile: &Profile, body: &mut Body, signals: &mut Vec<Signal>) -> Vec<String> {
    let document = body.document().unwrap_or_default();
    let dotted = |pointer: String| pointer.trim_start_matches('/').replace('/', ".");
    let find = |path: &serde_json_path::JsonPath| -> Vec<(String, &Value)> {
        path.query_located(&document)
            .iter()
            .map(|found| (dotted(found.location().to_json_pointer()), found.node()))
            .collect()
    };
    if let Some(path) = &profile.rows {
        let (at, rows): (String, Vec<&Value>) = match find(path).as_slice() {
            [(at, Value::Array(rows))] => (at.clone(), rows.iter().collect()),
            found => (path.to_string(), found.iter().map(|(_, row)| *row).collect()),
        };
        match body.tables.iter().position(|table| table.path == at) {
            Some(index) => body.tables[..=index].rotate_right(1),
            None if rows.is_empty() && !body.is_error => {
                body.unread.push(format!("the profile's rows, {path}, are not in the result"))
            }
            None => body.tables.insert(0, Table::new(&at, rows.into_iter().map(Text::from).collect())),
        }
    }
    if let Some(table) = body.tables.first_mut() {
        table.named_key.clone_from(&profile.key);
    }
    let mapped = [
        (&profile.more, Family::More),
        (&profile.done, Family::Done),
        (&profile.total, Family::Total),
        (&profile.source_total, Family::SourceTotal),
        (&profile.returned, Family::Returned),
        (&profile.filters, Family::Filters),
        (&profile.cursor, Family::Cursor),
    ];
    let origin = Some(if body.structured.as_ref().is_some_and(|json| !json::is_empty(json)) {
        Origin::Structured
    } else {
        Origin::Text
    });
    for (path, family) in mapped {
        for (at, value) in path.iter().flat_map(find) {
            let name = at.rsplit('.').next().unwrap_or_default();
            signals.push(Signal { origin, ..Signal::new(family, &at, name, value.clone()) });
        }
    }
    let ignored = profile.ignore.iter().flat_map(find).map(|(at, _)| at);
    ignored.chain(signals.iter().map(|signal| signal.path.clone())).collect()
}
