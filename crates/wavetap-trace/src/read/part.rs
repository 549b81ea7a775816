//! One Parquet file, which may be damaged in any way.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use parquet::errors::Result;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::column::ColumnReader;
use super::distrust::{corrupt, distrust};
use super::narrow::Sifting;
use super::{Rows, Wanted};
use crate::schema::{Column, Table};
use crate::{Error, seal};

/// Few enough that a handful of columns stay in the processor's second-level cache.
const BATCH_ROWS: usize = 4096;

/// Runs of equal values take almost no room, so a small file could keep a reader busy for hours.
/// wavetap's own have under 1,000.
const MAX_ROWS_PER_BYTE: u64 = 1 << 12;

/// A file of a table, which was sound when it was opened.
#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) path: PathBuf,
    /// Those that a scan sees.
    pub(crate) rows: u64,
    pub(crate) bytes: u64,
    /// The least and the greatest `process` in the file, if it has that column and says so.
    pub(crate) processes: Bounds,
    /// It is as wavetap wrote it.
    is_sealed: bool,
    /// While the trace is narrowed: the rows in the file, and what is kept of each row group.
    narrowed: Option<(u64, Vec<Kept>)>,
}

/// What a scan sees of a row group.
#[derive(Debug)]
enum Kept {
    Nothing,
    All,
    /// A bit for each row.
    Some(Vec<u64>),
}

/// The least and the greatest value of an integer column without NULLs, if the footer gives them.
pub(super) type Bounds = Option<(i64, i64)>;

impl Part {
    /// Gives `None` if a collector has removed it since it was listed.
    pub(crate) fn open(
        path: &Path,
        table: &Table,
        is_checked: bool,
    ) -> Result<Option<Self>, Error> {
        match Self::read(path, table, is_checked) {
            Ok(part) => Ok(Some(part)),
            Err(Error::Unreadable { cause, .. })
                if cause.kind() == ErrorKind::NotFound && !path.is_symlink() =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Checks the whole file, so that damage cannot first show in the middle of an answer.
    pub(crate) fn checked(path: &Path, table: &Table) -> Result<Self, Error> {
        Self::read(path, table, true)
    }

    fn read(path: &Path, table: &Table, is_checked: bool) -> Result<Self, Error> {
        let damaged = |cause: &str| Error::CorruptPart { path: path.into(), cause: cause.into() };
        let (file, bytes) = open_plain(path)?;
        let is_intact = if is_checked { seal::verify(&file, bytes) } else { Ok(Some(true)) };
        let is_intact = is_intact.map_err(|cause| damaged(&cause.to_string()))?;
        if is_intact == Some(false) {
            return Err(damaged("its checksum does not match"));
        }
        let file = read_footer(path, file, bytes)?;
        let rows = file.metadata().row_groups().iter().map(|group| group.num_rows() as u64).sum();
        if rows > bytes.saturating_mul(MAX_ROWS_PER_BYTE) {
            return Err(damaged("it claims over 4096 rows for each of its bytes"));
        }
        let processes = table.columns.iter().find(|it| it.name == "process").and_then(|column| {
            let each = file.metadata().row_groups().iter().map(|group| bounds(group, column));
            each.reduce(|a, b| a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))))?
        });
        let is_sealed = is_checked && is_intact.is_some();
        let part = Self { path: path.into(), rows, bytes, processes, is_sealed, narrowed: None };
        if is_intact.is_none() {
            // Another writer's file shows whether it is sound only by being decoded.
            let (mut reader, columns) =
                (PartReader::of(&part, file), Vec::from_iter(table.columns));
            while reader.read(&columns, &[])?.is_some() {}
        }
        Ok(part)
    }

    /// The same file, with all its rows.
    pub(crate) fn whole(&self) -> Self {
        let rows = self.narrowed.as_ref().map_or(self.rows, |(rows, _)| *rows);
        Self { path: self.path.clone(), rows, narrowed: None, ..*self }
    }

    /// Undoes [`sift`](Self::sift).
    pub(super) fn widen(&mut self) {
        if let Some((rows, _)) = self.narrowed.take() {
            self.rows = rows;
        }
    }

    /// Hides from later scans the rows that `sifting` does not choose by `columns`.
    pub(super) fn sift(&mut self, columns: &[&Column], sifting: &mut Sifting) -> Result<(), Error> {
        let mut reader = PartReader::new(self)?;
        let (mut groups, mut kept_rows) = (Vec::new(), 0);
        for index in 0..reader.file.num_row_groups() {
            let group = reader.file.metadata().row_group(index);
            let bounds: Vec<_> = columns.iter().map(|column| bounds(group, column)).collect();
            let mut chosen = Vec::new();
            if !sifting.rules_out(&bounds) {
                distrust(&self.path, || reader.enter(index, columns))?;
                while reader.rows_left > 0 {
                    chosen.extend(sifting.choose(&distrust(&self.path, || reader.batch())?));
                }
            }
            let count = chosen.iter().filter(|&&stays| stays).count();
            let word = |bits: &[bool]| bits.iter().rfold(0, |word, &bit| word << 1 | bit as u64);
            kept_rows += count as u64;
            groups.push(match count {
                0 => Kept::Nothing,
                _ if count == chosen.len() => Kept::All,
                _ => Kept::Some(chosen.chunks(64).map(word).collect()),
            });
        }
        self.narrowed = Some((self.rows, groups));
        self.rows = kept_rows;
        Ok(())
    }
}

fn bounds(group: &RowGroupMetaData, column: &Column) -> Bounds {
    let statistics = statistics(group, column.name)?;
    let (least, greatest) = (*statistics.min_opt()?, *statistics.max_opt()?);
    (statistics.null_count_opt() == Some(0) && least <= greatest).then_some((least, greatest))
}

/// Whether the footer shows that no row has a value in the range.
fn misses(group: &RowGroupMetaData, (column, range): &Wanted) -> bool {
    statistics(group, column).is_some_and(|it| {
        it.null_count_opt() == Some(group.num_rows() as u64)
            || it.min_opt().is_some_and(|least| least > range.end())
            || it.max_opt().is_some_and(|greatest| greatest < range.start())
    })
}

fn statistics<'a>(group: &'a RowGroupMetaData, column: &str) -> Option<&'a ValueStatistics<i64>> {
    let chunk = group.columns().iter().find(|it| it.column_path().parts() == [column])?;
    let Statistics::Int64(statistics) = chunk.statistics()? else { return None };
    Some(statistics)
}

/// The file and its size.
fn open_plain(path: &Path) -> Result<(File, u64), Error> {
    let metadata = fs::metadata(path).map_err(Error::unreadable(path))?;
    if !metadata.is_file() {
        // Opening a pipe would wait for ever.
        return Err(Error::CorruptPart { path: path.into(), cause: "it is not a file".into() });
    }
    Ok((File::open(path).map_err(Error::unreadable(path))?, metadata.len()))
}

fn read_footer(path: &Path, file: File, bytes: u64) -> Result<SerializedFileReader<File>, Error> {
    distrust(path, || {
        let file = SerializedFileReader::new(file)?;
        for group in file.metadata().row_groups() {
            check_row_group(group, bytes)?;
        }
        Ok(file)
    })
}

/// The footer's counts and sizes become loop bounds and allocations.
fn check_row_group(group: &RowGroupMetaData, file_bytes: u64) -> Result<()> {
    let sound = u32::try_from(group.num_rows()).is_ok()
        && group.columns().iter().all(|chunk| {
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            let end = start.saturating_add(chunk.compressed_size());
            let is_list = chunk.column_descr().max_rep_level() > 0;
            (0..=end).contains(&start)
                && end as u64 <= file_bytes
                && (is_list || chunk.num_values() == group.num_rows())
        });
    if sound { Ok(()) } else { Err(corrupt("the footer contradicts itself")) }
}

/// Walks the row groups of a part.
pub(super) struct PartReader<'a> {
    part: &'a Part,
    file: SerializedFileReader<File>,
    next_group: usize,
    /// Of the part's rows that a scan sees, those that were given or skipped.
    rows_passed: u64,
    /// Those of the current row group, as are the rows read and left.
    readers: Vec<ColumnReader>,
    rows_read: usize,
    rows_left: usize,
}

impl<'a> PartReader<'a> {
    pub(super) fn new(part: &'a Part) -> Result<Self, Error> {
        let (file, bytes) = open_plain(&part.path)?;
        Ok(Self::of(part, read_footer(&part.path, file, bytes)?))
    }

    fn of(part: &'a Part, file: SerializedFileReader<File>) -> Self {
        let readers = Vec::new();
        Self { part, file, next_group: 0, rows_passed: 0, readers, rows_read: 0, rows_left: 0 }
    }

    /// The rows are numbered within the part.
    pub(super) fn read(
        &mut self,
        columns: &[&Column],
        wanted: &[Wanted],
    ) -> Result<Option<Rows>, Error> {
        let part = self.part;
        let kept = |group: usize| match &part.narrowed {
            Some((_, groups)) => groups.get(group).unwrap_or(&Kept::Nothing),
            None => &Kept::All,
        };
        let rows = distrust(&part.path, || {
            loop {
                while self.rows_left == 0 {
                    let group = self.next_group;
                    if group == self.file.num_row_groups() {
                        return Ok(None);
                    }
                    self.next_group += 1;
                    let footer = self.file.metadata().row_group(group);
                    match kept(group) {
                        Kept::Nothing => {}
                        Kept::All
                            if part.is_sealed && wanted.iter().any(|it| misses(footer, it)) =>
                        {
                            self.rows_passed += footer.num_rows() as u64;
                        }
                        _ => self.enter(group, columns)?,
                    }
                }
                let first = self.rows_read;
                let rows = self.batch()?;
                let Kept::Some(bits) = kept(self.next_group - 1) else { return Ok(Some(rows)) };
                let stays = |row: &usize| bits[(first + row) / 64] >> ((first + row) % 64) & 1 == 1;
                let chosen: Vec<_> = (0..rows.len).filter(stays).collect();
                if !chosen.is_empty() {
                    return Ok(Some(rows.only(&chosen)));
                }
            }
        })?;
        Ok(rows.inspect(|rows| self.rows_passed += rows.len as u64))
    }

    fn enter(&mut self, group: usize, columns: &[&Column]) -> Result<()> {
        let group = self.file.get_row_group(group)?;
        let readers =
            columns.iter().map(|column| ColumnReader::new(&*group, column, self.part.is_sealed));
        self.readers = readers.collect::<Result<_>>()?;
        (self.rows_read, self.rows_left) = (0, group.metadata().num_rows() as usize);
        Ok(())
    }

    fn batch(&mut self) -> Result<Rows> {
        let len = self.rows_left.min(BATCH_ROWS);
        self.rows_read += len;
        self.rows_left -= len;
        let columns = self.readers.iter_mut().map(|reader| reader.read(len));
        Ok(Rows { len, first: self.rows_passed, columns: columns.collect::<Result<_>>()? })
    }
}
