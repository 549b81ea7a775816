//! Counters in the journal.
//!
//! Their records can outgrow a chunk, so each is a *message*, sent in [pieces](Piece) by one thread.
//! A thread sends a [`Plan`] before the first values that refer to it. So, like a call's end after
//! its beginning, they reach the collector in order whichever thread planned.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use wavetap_model::DeviceDescription;

use crate::record::Piece;
use crate::{Dropped, Writer};

/// Longer messages are dropped. That is two million values.
pub const MAX_BYTES: usize = 16 << 20;
const PIECE_BYTES: usize = 32 << 10;

const PLAN: u32 = 1;
const VALUES: u32 = 2;

/// How a process counts on a device: all that the collector needs to make rows of values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// Tells it from the other plans of the process.
    pub id: u32,
    /// Where.
    pub device: Described,
    /// What was asked for, and all that it is computed from.
    pub counters: Vec<Definition>,
    /// The names that were asked for.
    pub wanted: Vec<String>,
    /// The measured counters of each pass, in the order of their values.
    pub passes: Vec<Vec<String>>,
    /// What the values are of.
    pub mode: Mode,
    /// Only `wanted` get rows, and not what they are computed from.
    #[serde(default)]
    pub hides_inputs: bool,
}

/// A device, as the journal's texts describe it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Described {
    /// What its runtime says.
    #[serde(flatten)]
    pub description: DeviceDescription,
    /// What AMD's kernel driver says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub properties: Option<std::collections::BTreeMap<String, u64>>,
}

/// What a plan's values are of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Dispatches, which take turns with the passes.
    Rotate,
    /// Dispatches, all in the pass of this run of the program.
    Rerun,
    /// The device, over time.
    Sample,
}

/// A row of `counter_info`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "fields mean what the trace's columns mean")]
pub struct Definition {
    pub name: String,
    pub description: String,
    pub unit: String,
    pub shape: String,
    pub expression: Option<String>,
}

/// Goes before the values of one dispatch or sample, which are little-endian `f64`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Values {
    /// The [`Plan::id`].
    pub plan: u32,
    /// The index in [`Plan::passes`].
    pub pass: u32,
    /// The dispatch id, or the ticks of the sample.
    pub of: u64,
    /// Dispatches with the same number are of one kernel, code and geometry, and make up one round
    /// of the passes.
    pub round: u64,
}

/// A whole message.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "see the contents")]
pub enum Message {
    Plan(Box<Plan>),
    Values(Values, Vec<f64>),
}

impl Writer {
    /// Sends a plan, as JSON. Gives false if it was dropped, and counted as `what`.
    pub fn send_plan(&mut self, what: Dropped, json: &[u8]) -> bool {
        self.send(what, PLAN, json)
    }

    /// Sends values. Gives false if they were dropped, and counted as `what`.
    pub fn send_values(&mut self, what: Dropped, head: &Values, values: &[f64]) -> bool {
        self.send(what, VALUES, &[bytemuck::bytes_of(head), bytemuck::cast_slice(values)].concat())
    }

    fn send(&mut self, what: Dropped, sort: u32, message: &[u8]) -> bool {
        if message.len() > MAX_BYTES {
            self.count_drop(what);
            return false;
        }
        message.chunks(PIECE_BYTES).enumerate().all(|(index, bytes)| {
            let (offset, total) = ((index * PIECE_BYTES) as u32, message.len() as u32);
            self.write(what, |chunk| chunk.put_piece(&Piece { sort, offset, total, bytes }))
        })
    }
}

/// The pieces that one thread has sent of its present message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Assembly(Vec<u8>);

/// A message makes no sense, or a piece is missing from its middle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damaged;

impl Assembly {
    /// Gives the message if this is its last piece. One whose end was dropped is passed over
    /// silently, since its writer has counted it.
    pub fn add(&mut self, piece: &Piece<'_>) -> Result<Option<Message>, Damaged> {
        let (offset, total) = (piece.offset as usize, piece.total as usize);
        let mut bytes = std::mem::take(&mut self.0);
        bytes.truncate(offset);
        if bytes.len() != offset || offset + piece.bytes.len() > total || total > MAX_BYTES {
            return Err(Damaged);
        }
        bytes.extend_from_slice(piece.bytes);
        if bytes.len() < total {
            self.0 = bytes;
            return Ok(None);
        }
        parse(piece.sort, &bytes).map(Some).ok_or(Damaged)
    }

    /// Whether no message is under way.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn parse(sort: u32, bytes: &[u8]) -> Option<Message> {
    match sort {
        PLAN => serde_json::from_slice(bytes).ok().map(Message::Plan),
        VALUES => {
            let (head, values) = bytes.split_at_checked(size_of::<Values>())?;
            let (values, []) = values.as_chunks() else { return None };
            let values = values.iter().copied().map(f64::from_le_bytes).collect();
            Some(Message::Values(bytemuck::pod_read_unaligned(head), values))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PIECE: usize = 16;

    fn encoded(of: u64, count: usize) -> (Message, Vec<u8>) {
        let (head, values) = (Values { of, ..Values::default() }, vec![of as f64; count]);
        let bytes = [bytemuck::bytes_of(&head), bytemuck::cast_slice(&values)].concat();
        (Message::Values(head, values), bytes)
    }

    fn pieces(message: &[u8]) -> impl Iterator<Item = Piece<'_>> {
        let (offsets, total) = ((0..).step_by(PIECE), message.len() as u32);
        let piece = move |(bytes, offset)| Piece { sort: VALUES, offset, total, bytes };
        message.chunks(PIECE).zip(offsets).map(piece)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn exactly_the_messages_that_were_sent_to_their_end_arrive(
            sent in prop::collection::vec((0..12_usize, 0..12_usize), 0..20),
        ) {
            let mut assembly = Assembly::default();
            for (of, (count, kept)) in (0..).zip(sent) {
                let (message, bytes) = encoded(of, count);
                let arrived = pieces(&bytes).take(kept).filter_map(|it| assembly.add(&it).unwrap());
                let is_whole = kept * PIECE >= bytes.len();
                prop_assert_eq!(Vec::from_iter(arrived), Vec::from_iter(is_whole.then_some(message)));
            }
        }
    }

    #[test]
    fn a_gap_or_an_impossible_length_is_damage() {
        let (_, bytes) = encoded(1, 8);
        let (all, mut assembly) = (Vec::from_iter(pieces(&bytes)), Assembly::default());
        assert_eq!([0, 2].map(|index| assembly.add(&all[index])), [Ok(None), Err(Damaged)]);
        for total in [8, PIECE as u32, u32::MAX] {
            assert_eq!(assembly.add(&Piece { total, ..all[0] }), Err(Damaged));
        }
    }
}
