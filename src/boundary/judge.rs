//! The rules that weigh a result's signals.

use super::{Boundary, Cut, Facts, Family, SEARCH_CEILING, Signal, Verdict, failure, scope};
use crate::base::json::plain_value;
use crate::base::text::{counted, grouped};
use crate::base::words::squash;
use crate::request::{Limit, Position, Request, Unit};
use crate::table::{Body, Table};

/// A total that equals one of these, with no larger limit asked for, may be only the length of a default page.
const USUAL_PAGE_SIZES: [u64; 13] = [10, 20, 25, 30, 50, 100, 200, 250, 500, 1000, 2000, 5000, 10_000];

struct Case<'a> {
    request: &'a Request,
    body: &'a Body,
    signals: &'a [Signal],
    /// The rows counted for certain: not guessed from running text, and not taken on trust.
    counted: Option<u64>,
    boundary: Boundary,
    facts: Facts,
    partial: Vec<(Cut, String)>,
    whole: Vec<String>,
    conflicts: Vec<String>,
    notes: Vec<String>,
}

pub(super) fn judge(request: &Request, body: &Body, signals: &[Signal]) -> (Boundary, Facts) {
    let counted = body.table().filter(|table| !table.loose).map(|table| table.len() as u64);
    let boundary = Boundary { size: body.size as u64, ..Boundary::default() };
    let (facts, partial, whole, conflicts, notes) = Default::default();
    let mut case = Case { request, body, signals, counted, boundary, facts, partial, whole, conflicts, notes };
    scope::settle(request, case.first(Family::Filters), &mut case.facts);
    case.boundary.filters = scope::shown(&case.facts.filters, request);
    if let Some(failure) = failure::find(body) {
        case.boundary.verdict = Verdict::Error;
        case.boundary.reasons.extend(failure.too_large.then(|| "the result was refused because of its size".into()));
        case.boundary.reasons.push(failure.reason);
        return (case.boundary, Facts { too_large: failure.too_large, ..case.facts });
    }
    case.count_rows();
    case.weigh_flags();
    case.weigh_cursors();
    let later = case.weigh_position();
    let reached = case.weigh_limits();
    case.weigh_counts(later, reached);
    case.conclude()
}

impl<'a> Case<'a> {
    fn all(&self, family: Family) -> impl Iterator<Item = &'a Signal> + use<'a> {
        self.signals.iter().filter(move |signal| signal.family == family && signal.covers)
    }

    fn first(&self, family: Family) -> Option<&'a Signal> {
        self.all(family).next()
    }

    /// The largest count of a family, with its signal.
    fn number(&self, family: Family) -> Option<(u64, &'a Signal)> {
        self.all(family).filter_map(|signal| Some((signal.count()?, signal))).max_by_key(|(count, _)| *count)
    }

    fn more(&mut self, cut: Cut, reason: String) {
        self.facts.more = true;
        self.partial.push((cut, reason));
    }

    fn flaw(&mut self, cut: Cut, reason: String) {
        self.facts.flaw = Some(reason.clone());
        self.more(cut, reason);
    }

    fn count_rows(&mut self) {
        let stated = self.number(Family::Returned).map(|(count, _)| count);
        let by_lines = self.request.limits.iter().any(|limit| limit.unit == Unit::Lines);
        let lines = || self.body.text().lines().count() as u64;
        let guessed = if by_lines { Some(lines()) } else { self.body.table().map(|table| table.len() as u64) };
        self.boundary.returned = self.counted.or(stated).or(guessed);
        for reason in &self.body.unread {
            self.flaw(Cut::Truncated, reason.clone());
        }
        for reason in &self.request.samples {
            self.flaw(Cut::Sampled, reason.clone());
        }
    }

    fn weigh_flags(&mut self) {
        for signal in self.signals {
            let Some(set) = signal.flag() else { continue };
            let explicit = signal.covers && signal.is_plain_flag();
            match (signal.family, set) {
                (Family::More, true) | (Family::Done, false) => self.more(Cut::Paged, signal.told()),
                (Family::Truncated | Family::Hint, true) | (Family::Whole, false) => {
                    self.more(Cut::Truncated, signal.told())
                }
                (Family::Sampled, true) => {
                    self.facts.scattered = true;
                    self.more(Cut::Sampled, signal.told());
                }
                (Family::Flaw, true) if squash(&signal.told()).contains("sampl") => {
                    self.flaw(Cut::Sampled, signal.told())
                }
                (Family::Flaw, true) => self.flaw(Cut::Truncated, signal.told()),
                (Family::Receipt, true) => {
                    self.flaw(Cut::Truncated, format!("{}: the data went to a file", signal.told()))
                }
                // A notice in prose ends a chain of pages, but on its own it may be a document's last line.
                (Family::Done, true) if signal.name.is_empty() => self.facts.ends = true,
                (Family::More, false) | (Family::Done, true) if explicit => {
                    self.facts.ends = true;
                    self.whole.push(signal.told());
                }
                (Family::Truncated | Family::Sampled, false) | (Family::Whole, true) if explicit => {
                    self.facts.uncut = true;
                    self.whole.push(signal.told());
                }
                _ => {}
            }
        }
    }

    fn weigh_cursors(&mut self) {
        let is_next = |signal: &Signal| squash(&signal.path).contains("next");
        let cursors = || self.signals.iter().filter(|signal| signal.family == Family::Cursor);
        let set = cursors()
            .filter(|signal| signal.flag() == Some(true))
            .min_by_key(|signal| (!is_next(signal), signal.value.is_object()));
        let Some(cursor) = set else {
            let unset = cursors()
                .find(|signal| signal.covers && self.counted.is_some() && (is_next(signal) || self.facts.uncut));
            if let Some(signal) = unset {
                self.facts.ends = true;
                self.whole.push(signal.told());
            }
            return;
        };
        let all_counted = self.number(Family::Total).map(|(total, _)| total) == self.boundary.returned;
        let only_echoes = self.request.position == Position::Cursor(plain_value(&cursor.value)) && !is_next(cursor);
        // A cursor can be set on the last page, where it marks a place and promises nothing.
        let spent = self.facts.ends && (!is_next(cursor) || all_counted || self.counted == Some(0));
        if !spent && !only_echoes {
            self.facts.cursor = Some(cursor.clone());
            self.more(Cut::Paged, cursor.told());
        }
    }

    /// Whether this is a page after the first.
    fn weigh_position(&mut self) -> bool {
        let echoed_range =
            self.facts.uncut && self.first(Family::Filters).is_some_and(|echo| echo.flag() == Some(true));
        let asked = match (&self.request.position, self.request.span) {
            (Position::Offset(skipped), _) => Some(format!("the request skips the first {}", grouped(*skipped))),
            (Position::Page(_) | Position::Cursor(_), _) => Some("the request asks for a page after the first".into()),
            (_, Some(span)) if span.first > 1 && !echoed_range => {
                Some(format!("the request starts at row {}", span.first))
            }
            _ => None,
        };
        let told = self.signals.iter().find(|signal| match signal.family {
            Family::Previous => signal.flag() == Some(true),
            Family::Offset => signal.covers && signal.count() > Some(0),
            Family::Page => signal.covers && signal.count() > Some(1),
            _ => false,
        });
        let reason = asked.or(told.map(Signal::told));
        let later = reason.is_some();
        self.partial.extend(reason.map(|reason| (Cut::Paged, reason)));
        if let Some((pages, signal)) = self.number(Family::Pages) {
            let page = match self.request.position {
                Position::Page(skipped) => Some(skipped + 1),
                _ => (!later).then_some(1),
            };
            match page {
                Some(page) if page < pages => self.more(Cut::Paged, signal.told()),
                Some(_) if self.counted.is_some() => {
                    self.facts.ends = true;
                    self.whole.push(signal.told());
                }
                _ => {}
            }
        }
        later
    }

    /// Whether a limit was reached, which voids any total that equals it.
    fn weigh_limits(&mut self) -> bool {
        let echoed = self.number(Family::PageSize).filter(|(most, _)| *most > 0);
        let echoed =
            echoed.map(|(most, signal)| Limit { most, unit: Unit::Rows, source: signal.path.clone(), in_query: false });
        let width =
            self.body.table().map_or(1, |table| table.rows.first().map_or(1, |row| table.cells(row).len())) as u64;
        let reached = |limit: &&Limit| match (limit.unit, self.boundary.returned) {
            (Unit::Rows, Some(returned)) => returned == limit.most || (returned > limit.most && limit.in_query),
            (Unit::Lines, Some(returned)) => returned + 1 >= limit.most,
            (Unit::Cells, Some(returned)) => (returned + 1) * width > limit.most,
            (Unit::Characters, _) => self.boundary.size >= limit.most && self.counted.is_none(),
            (Unit::Rows, None) => {
                limit.most > 1
                    && self.body.text().lines().filter(|line| !line.trim().is_empty()).count() as u64 == limit.most
            }
            (_, None) => false,
        };
        let limits = self.request.limits.iter().chain(&echoed);
        let Some(limit) = limits.filter(reached).max_by_key(|limit| limit.in_query) else { return false };
        let reason = format!("{} is {}, and it was reached", limit.source, grouped(limit.most));
        // An explicit end answers a limit that the server applied. It knows nothing of a limit inside the query.
        let flagged =
            self.all(Family::More).chain(self.all(Family::Done)).chain(self.all(Family::Pages)).next().is_some();
        if limit.in_query {
            self.facts.ends = false;
        }
        if !(self.facts.ends && (flagged || self.facts.uncut)) {
            self.facts.uncut = false;
            self.whole.clear();
            self.partial.push((Cut::Paged, reason));
        }
        true
    }

    fn weigh_counts(&mut self, later: bool, reached: bool) {
        let source = self.number(Family::SourceTotal);
        self.boundary.source_total = source.map(|(count, _)| count);
        let Some(returned) = self.boundary.returned else {
            // Rows that cannot be counted cannot be checked against the server's word for them.
            if source.is_some() || self.signals.iter().any(|signal| signal.origin.is_none()) || !self.facts.uncut {
                self.whole.clear();
            }
            return;
        };
        if let Some(total) = self.all(Family::Total).chain(self.all(Family::SourceTotal)).find(|total| total.is_vague())
        {
            self.notes.push(format!("{}, which cannot be read as a count", total.told()));
            self.whole.clear();
            return;
        }
        let admits_more = self.facts.more;
        if let Some((stated, signal)) = self.number(Family::Returned).filter(|(stated, _)| *stated != returned) {
            let reason = format!("{}, but the result has {}", signal.told(), counted(returned, "row"));
            if stated > returned {
                self.flaw(Cut::Truncated, reason.clone())
            } else {
                self.notes.push(reason.clone())
            }
            self.conflicts.push(reason);
        }
        let unfiltered = self.facts.filters.is_empty() && self.request.span.is_none();
        let matching = self.number(Family::Total);
        let has_records = self.counted.is_some()
            && self.body.table().and_then(|table| table.rows.first()).is_some_and(|row| row.starts_with(['{', '[']));
        let weak = self.number(Family::Count).filter(|(count, _)| *count > returned && has_records);
        let floor = self.all(Family::Relation).any(|signal| signal.value == "gte");
        if let Some((count, signal)) = source.filter(|(count, _)| {
            *count < returned || (unfiltered && matching.is_some_and(|(total, _)| total != *count))
        }) {
            self.conflicts.push(format!(
                "{}, which does not fit the {} given with no filter",
                signal.told(),
                counted(matching.map_or(returned, |m| m.0).max(count.min(returned)), "row")
            ));
        }
        let Some((total, signal)) =
            [matching, source.filter(|_| unfiltered), weak].into_iter().flatten().max_by_key(|(count, _)| *count)
        else {
            return;
        };
        let against = format!("{}, and the result has {}", signal.told(), counted(returned, "row"));
        if total > returned {
            // Prose has no field in which to say that a search engine stopped counting.
            let estimate = floor
                || (signal.origin.is_none() && total == SEARCH_CEILING)
                || ["estimate", "approx", "atleast"].iter().any(|cue| squash(&signal.name).contains(cue));
            self.boundary.total = Some(total).filter(|_| !estimate);
            if !later && !reached && !admits_more && signal.family != Family::Count {
                self.conflicts.push(against.clone());
            }
            self.partial.push((if later || reached { Cut::Paged } else { Cut::Truncated }, against));
        } else if total < returned {
            self.conflicts.push(against);
        } else if self.facts.scattered {
            self.facts.flaw = Some("the result is marked as sampled although its counts match".into());
        } else if floor {
            self.more(Cut::Truncated, format!("{} is only a floor", signal.path));
        } else if let Some(id) = self.body.table().and_then(Table::repeated).filter(|_| self.request.select.is_none()) {
            self.conflicts.push(format!("{against}, but the row {id} is there twice"));
        } else if self.proves(total, signal) && !reached {
            self.whole.push(against);
        }
    }

    /// Whether a total that equals the rows returned is more than the page's own length.
    fn proves(&self, total: u64, signal: &Signal) -> bool {
        let room = self.request.limits.iter().any(|limit| limit.unit == Unit::Rows && limit.most > total);
        let counted = self.counted.is_some()
            || total == 0
            || self.number(Family::Returned).is_some_and(|_| {
                !self.whole.is_empty() || self.body.table().is_some_and(|table| table.len() as u64 == total)
            });
        counted
            && (signal.family == Family::SourceTotal
                || !USUAL_PAGE_SIZES.contains(&total)
                || (room && total < 100)
                || !self.whole.is_empty())
    }

    fn conclude(mut self) -> (Boundary, Facts) {
        let whole_source = self.boundary.source_total.is_some() && self.boundary.source_total == self.boundary.returned;
        for ignored in &self.facts.ignored {
            self.notes.push(format!("the server's list of applied filters leaves out {ignored}, so it was ignored"));
        }
        // Unless every row came, a filter that the echo leaves out may still have narrowed the result.
        if !whole_source && self.partial.is_empty() {
            self.boundary.filters.extend(self.facts.ignored.iter().map(ToString::to_string));
        }
        let uncounted = self.counted.is_none() && self.boundary.returned.is_some();
        if uncounted && self.number(Family::Returned).is_none() {
            self.whole.clear();
        }
        let claims_whole = !self.whole.is_empty() && (self.facts.ends || self.facts.uncut);
        let first_page =
            self.partial.iter().all(|(cut, reason)| *cut == Cut::Truncated && self.conflicts.contains(reason));
        let (verdict, reasons) = if claims_whole && first_page && !self.conflicts.is_empty() {
            (Verdict::Contradictory, [self.whole, self.conflicts].concat())
        } else if !self.partial.is_empty() {
            self.boundary.cut = self.partial.iter().map(|(cut, _)| *cut).min();
            (Verdict::Partial, self.partial.into_iter().map(|(_, reason)| reason).collect())
        } else if !self.whole.is_empty() && self.conflicts.is_empty() {
            self.boundary.total = self.boundary.returned;
            (if self.boundary.filters.is_empty() { Verdict::Complete } else { Verdict::Filtered }, self.whole)
        } else {
            self.conflicts.push("nothing in the result proves that it is whole, or says that it is not".into());
            (Verdict::Unknown, self.conflicts)
        };
        if verdict == Verdict::Contradictory {
            self.facts.flaw = reasons.last().cloned();
        }
        self.boundary.verdict = verdict;
        self.notes.retain(|note| !reasons.contains(note));
        self.boundary.reasons = [reasons, self.notes].concat();
        (self.boundary, self.facts)
    }
}
