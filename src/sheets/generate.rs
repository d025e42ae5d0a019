//! The built-in sheets. Each cell follows from its row's id, so totals are the same on every run.

use std::sync::Arc;

use super::cell::Cell;
use super::sheet::{Row, Sheet};

const PLACES: [&str; 12] = [
    "Harbour", "Ledger", "Depot", "Archive", "Portal", "Fleet", "Orchard", "Signal", "Quarry", "Atlas", "Beacon",
    "Canal",
];
const WORKS: [&str; 8] = ["refit", "cleanup", "audit", "rollout", "survey", "migration", "renewal", "review"];
const OWNERS: [&str; 6] = ["team-north", "team-south", "team-east", "team-west", "team-core", "team-field"];
const DAYS: usize = 700;
/// Invoices are overdue only after this row, which is past the end of any first reply.
const LAST_CLEAN_INVOICE: i64 = 3000;

/// A well-mixed number for a row and a purpose (SplitMix64).
pub(super) fn mix(id: i64, purpose: u64) -> usize {
    let mut bits = (id as u64).wrapping_add(purpose << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 32) as usize
}

struct Words {
    titles: Vec<Cell>,
    owners: Vec<Cell>,
    days: Vec<Cell>,
    statuses: Vec<Cell>,
}

impl Words {
    fn new(statuses: &[&str]) -> Words {
        let text = |text: &str| Cell::Text(Arc::from(text));
        let titles =
            PLACES.iter().flat_map(|place| WORKS.iter().map(move |work| text(&format!("{place} {work}")))).collect();
        let days = jiff::civil::date(2026, 1, 1)
            .series(jiff::Span::new().days(1))
            .take(DAYS)
            .map(|day| text(&day.to_string()))
            .collect();
        Words {
            titles,
            owners: OWNERS.map(text).into(),
            days,
            statuses: statuses.iter().map(|status| text(status)).collect(),
        }
    }

    fn row(&self, id: i64, status: usize) -> Row {
        let pick = |cells: &[Cell], purpose| cells[mix(id, purpose) % cells.len()].clone();
        let due = if mix(id, 4).is_multiple_of(20) { Cell::Blank } else { pick(&self.days, 5) };
        [
            Cell::Whole(id),
            pick(&self.titles, 1),
            self.statuses[status].clone(),
            pick(&self.owners, 2),
            due,
            Cell::Whole((mix(id, 3) % 900) as i64 * 100),
        ]
        .into()
    }
}

fn listed(
    id: u64,
    name: &str,
    title: &str,
    count: usize,
    statuses: [&'static str; 4],
    status: fn(i64) -> usize,
) -> Sheet {
    let columns = ["id", title, "Status", "Owner", "Due", "Amount"].map(Into::into).into();
    Sheet::new(id, name, columns, count, move || {
        let words = Words::new(&statuses);
        (1..=count as i64).map(|id| words.row(id, status(id))).collect()
    })
}

pub(super) fn sheets(rows: usize) -> Vec<Sheet> {
    let statuses = ["Open", "Done", "Overdue", "Blocked"];
    // Of every 2,500 projects, 57 are overdue and 6 are blocked.
    let project = |id: i64| match id * 1543 % 2500 {
        0..57 => 2,
        57..63 => 3,
        _ => mix(id, 6) % 2,
    };
    let invoice = |id: i64| if id > LAST_CLEAN_INVOICE && id % 25 == 0 { 2 } else { mix(id, 6) % 2 };
    let wide = (0..=60).map(|at| if at == 0 { "id".into() } else { format!("Week {at}") }).collect();
    let readings = || {
        (1..=2000)
            .map(|id| (0..=60).map(|at| Cell::Whole(if at == 0 { id } else { (mix(id, at) % 1000) as i64 })).collect())
            .collect()
    };
    vec![
        listed(1, "Team tasks", "Task", 40, statuses, |id| id as usize % 4),
        listed(2, "Projects", "Project", rows, statuses, project),
        Sheet::new(3, "Weekly readings", wide, 2000, readings),
        listed(4, "Invoices", "Work", 6000, ["Sent", "Paid", "Overdue", "Void"], invoice),
        Sheet::new(5, "Blank template", vec!["id".into()], 0, Vec::new),
    ]
}
