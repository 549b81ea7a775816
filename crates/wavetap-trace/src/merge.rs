//! Copies what some traces show into one, and clears up after the many recorders of a job.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::inventory::{Inventory, Parts};
use crate::schema::{CLOCKS, COUNTER_INFO, ClockRow, DEVICES, Kind, PROCESSES, TABLES, Table};
use crate::{Batch, Error, Name, Names, PartId, Rows, Trace, layout};

/// Few files matter more here than in a recording, whose parts must appear soon.
const PART_ROWS: usize = 1 << 20;

/// Above every real recorder's number, so that its rows come last.
const TIDIER: u32 = 1 << 31;

/// A column's values as a [`Batch`] holds them.
type Cells = Vec<Option<i64>>;

fn cells_of(rows: &Rows, table: &Table, names: &mut Names) -> Vec<Cells> {
    let cells = |(index, column): (usize, &crate::schema::Column)| match column.kind {
        Kind::Integer | Kind::Rising => rows.ints(index).to_vec(),
        Kind::Real => rows.reals(index).iter().map(|it| it.map(|it| it.to_bits() as i64)).collect(),
        Kind::Text => {
            let texts = rows.texts(index);
            let known: Vec<_> =
                texts.distinct().iter().map(|it| names.intern(it).index()).collect();
            texts.codes().iter().map(|code| code.map(|it| known[it as usize] as i64)).collect()
        }
    };
    table.columns.iter().enumerate().map(cells).collect()
}

fn names_of(table: &Table) -> Vec<&'static str> {
    table.columns.iter().map(|column| column.name).collect()
}

fn position(table: &Table, name: &str) -> Option<usize> {
    table.columns.iter().position(|column| column.name == name)
}

/// A trace to copy, as it is narrowed.
pub struct Source<'a> {
    /// The trace.
    pub trace: &'a Trace,
    /// Processes whose row stays, and says that they were left out.
    pub omitted: BTreeSet<i64>,
    /// Processes that another source has, and whose row is not wanted.
    pub superseded: BTreeSet<i64>,
}

/// The numbers that one source's processes and devices get.
#[derive(Default)]
struct Numbers {
    processes: HashMap<i64, i64>,
    /// By host; only those that change.
    devices: HashMap<Option<String>, HashMap<i64, i64>>,
}

/// Writes a new trace at `root` with the rows of all `sources`. Processes and devices keep their
/// numbers, unless an earlier source uses those for others. The rows of `notes` are added, whose
/// texts are in `texts`. [`tidy`] must follow.
pub fn merge(sources: &[Source], notes: &[Batch], texts: &Names, root: &Path) -> Result<(), Error> {
    layout::create(root)?;
    let (mut numbers, mut taken) = (number_devices(sources)?, HashSet::default());
    let (mut spare, mut parts) = (0, Parts::default());
    let mut add = |batch: &Batch, names: &Names, epoch: &mut u64| {
        if !batch.is_empty() {
            *epoch += 1;
            parts.add(batch.table(), *epoch);
        }
        layout::write_part(root, root, PartId { recorder: 0, epoch: *epoch }, batch, names)
    };
    for table in TABLES {
        let (mut batch, mut names, mut epoch) = (Batch::new(table), Names::default(), 0);
        let (columns, is_processes) = (names_of(table), table.index == PROCESSES.index);
        for (source, numbers) in sources.iter().zip(&mut numbers) {
            let batches: Box<dyn Iterator<Item = _>> = match is_processes {
                true => Box::new(source.trace.read_whole(table, &columns)?.into_iter().map(Ok)),
                false => Box::new(source.trace.scan(table, &columns)),
            };
            for rows in batches {
                let rows = rows?;
                let mut cells = cells_of(&rows, table, &mut names);
                renumber_devices(&mut cells, &rows, table, numbers);
                let (process, omitted) = (position(table, "process"), position(table, "omitted"));
                for row in 0..rows.len() {
                    if let Some((column, old)) = process.and_then(|it| Some((it, cells[it][row]?)))
                    {
                        if is_processes && source.superseded.contains(&old) {
                            continue;
                        }
                        if let Some(omitted) = omitted.filter(|_| source.omitted.contains(&old)) {
                            cells[omitted][row] = Some(1);
                        }
                        cells[column][row] =
                            Some(*numbers.processes.entry(old).or_insert_with(|| {
                                let mut new = old;
                                while !taken.insert(new) {
                                    (new, spare) = (spare, spare + 1);
                                }
                                new
                            }));
                    }
                    batch.push_cells(cells.iter().map(|column| column[row]));
                }
                if batch.len() >= PART_ROWS {
                    add(&batch, &names, &mut epoch)?;
                    (batch, names) = (Batch::new(table), Names::default());
                }
            }
        }
        add(&batch, &names, &mut epoch)?;
        for note in notes.iter().filter(|note| note.table().index == table.index) {
            add(note, texts, &mut epoch)?;
        }
    }
    Inventory::Finished { parts }.save(root, root, 0)?;
    layout::remove_placeholders(root)
}

/// Traces of one host agree on its GPUs, but number other devices as each met them.
fn number_devices(sources: &[Source]) -> Result<Vec<Numbers>, Error> {
    let mut hosts = HashMap::<_, BTreeMap<i64, _>>::default();
    let mut all = Vec::new();
    for source in sources {
        let (mut numbers, mut own) = (Numbers::default(), BTreeMap::new());
        for rows in source.trace.scan(DEVICES, &["host", "uuid", "pci_address", "name", "device"]) {
            let rows = rows?;
            for (row, device) in rows.ints(4).iter().enumerate() {
                let [host, identity @ ..] =
                    [0, 1, 2, 3].map(|it| rows.texts(it).get(row).map(String::from));
                own.extend(device.map(|device| ((host, device), identity)));
            }
        }
        let mut given = HashSet::default();
        for ((host, old), identity) in own {
            let known = hosts.entry(host.clone()).or_default();
            // Imported devices may differ in nothing but their number.
            let is_it = |number: &i64| {
                known.get(number) == Some(&identity) && !given.contains(&(host.clone(), *number))
            };
            let is_told_apart = identity[..2].iter().any(Option::is_some);
            let same = [old]
                .into_iter()
                .chain(known.keys().copied().filter(|_| is_told_apart))
                .find(is_it);
            let free = || (old..).find(|number| !known.contains_key(number));
            let new = same.or_else(free).unwrap_or(old);
            known.insert(new, identity);
            given.insert((host.clone(), new));
            if new != old {
                numbers.devices.entry(host).or_default().insert(old, new);
            }
        }
        all.push(numbers);
    }
    Ok(all)
}

fn renumber_devices(cells: &mut [Cells], rows: &Rows, table: &Table, numbers: &Numbers) {
    let Some(host) = position(table, "host").filter(|_| !numbers.devices.is_empty()) else {
        return;
    };
    let columns = ["device", "source_device", "destination_device"];
    for column in columns.into_iter().filter_map(|name| position(table, name)) {
        for (row, cell) in cells[column].iter_mut().enumerate() {
            let changes = numbers.devices.get(&rows.texts(host).get(row).map(String::from));
            *cell = cell.map(|old| *changes.and_then(|it| it.get(&old)).unwrap_or(&old));
        }
    }
}

/// A host, what to add to its times, and how uncertain that is.
pub type Clock<'a> = (&'a str, i64, Option<i64>);

/// Leaves one row for each host, device and counter, so that joins double nothing. `clocks` take
/// the place of those hosts' rows. Nobody may be recording. A death midway leaves the doubles.
pub fn tidy(trace: &Trace, clocks: &[Clock]) -> Result<(), Error> {
    let (root, id) = (trace.path(), PartId { recorder: TIDIER, epoch: 1 });
    let mut rewritten = Vec::new();
    for (table, key) in [(CLOCKS, 1), (DEVICES, 2), (COUNTER_INFO, 3)] {
        let (mut names, mut latest) = (Names::default(), BTreeMap::new());
        let mut batch = Batch::new(table);
        for rows in trace.read_whole(table, &names_of(table))? {
            let cells = cells_of(&rows, table, &mut names);
            for row in 0..rows.len() {
                let row: Cells = cells.iter().map(|column| column[row]).collect();
                latest.insert(row[..key].to_vec(), row);
            }
        }
        let clocks = clocks.iter().filter(|_| table.index == CLOCKS.index);
        for &(host, offset_ns, uncertainty_ns) in clocks {
            let host: Name = names.intern(host);
            latest.remove(&[Some(host.index() as i64)][..]);
            batch.push(&ClockRow { host: Some(host), offset_ns, uncertainty_ns });
        }
        let is_damaged =
            trace.damage().iter().flat_map(|it| it.table).any(|it| it.index == table.index);
        if !is_damaged && (!batch.is_empty() || latest.len() as u64 != trace.rows(table)) {
            latest.into_values().for_each(|row| batch.push_cells(row.into_iter()));
            layout::write_part(root, root, id, &batch, &names)?;
            rewritten.push(table);
        }
    }
    if rewritten.is_empty() {
        return Ok(());
    }
    // The lists come before the removal, so that no part is ever missed.
    for recorder in Inventory::recorders(root)?.into_iter().chain([TIDIER]) {
        let mut parts = match Inventory::load(root, recorder) {
            Ok(Inventory::Finished { parts }) => parts,
            _ if recorder == TIDIER => Parts::default(),
            _ => continue,
        };
        for table in &rewritten {
            parts.forget(table);
            if recorder == TIDIER {
                parts.add(table, id.epoch);
            }
        }
        Inventory::Finished { parts }.save(root, root, recorder)?;
    }
    let is_rewritten = |table: &Table| rewritten.iter().any(|it| it.index == table.index);
    layout::remove_parts(root, |table, other| is_rewritten(table) && other != id)?;
    layout::remove_placeholders(root)
}
