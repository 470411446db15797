//! A list of names, in which others are looked up.

use std::sync::OnceLock;

use crate::control::{Result, require};

const EMPTY: u32 = u32::MAX;

pub struct Names {
    text: Vec<u8>,
    /// Where each name starts in the text, and where the last ends.
    starts: Vec<usize>,
    /// A number for each name that depends only on its text, and never on a library's version.
    pub checksums: Vec<u64>,
    /// A hash table of rows, made on first use; and the first row that has each row's name.
    table: OnceLock<(Vec<u32>, Vec<u32>)>,
}

/// FNV-1a, then stirred.
fn checksum(name: &[u8]) -> u64 {
    let step = |sum: u64, byte: &u8| (sum ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    name.iter().fold(0xcbf2_9ce4_8422_2325, step).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Names {
    /// `text` is all the names, end to end, and `lengths` the bytes of each.
    pub fn new(text: &str, lengths: &[u32]) -> Result<Self> {
        let mut starts = vec![0; lengths.len() + 1];
        for (row, &length) in lengths.iter().enumerate() {
            starts[row + 1] = starts[row] + length as usize;
        }
        require(starts[lengths.len()] == text.len(), "the lengths are not those of the names")?;
        let text = text.as_bytes().to_vec();
        let checksums = starts.windows(2).map(|ends| checksum(&text[ends[0]..ends[1]])).collect();
        Ok(Self { text, starts, checksums, table: OnceLock::new() })
    }

    fn name(&self, row: usize) -> &[u8] {
        &self.text[self.starts[row]..self.starts[row + 1]]
    }

    /// The slot that holds the name in `row` of `other`, or the empty one where it would go.
    #[inline]
    fn slot(&self, slots: &[u32], other: &Names, row: usize) -> usize {
        let sum = other.checksums[row];
        let mut slot = (sum >> (64 - slots.len().ilog2())) as usize;
        while slots[slot] != EMPTY {
            let held = slots[slot] as usize;
            if self.checksums[held] == sum && self.name(held) == other.name(row) {
                break;
            }
            slot = (slot + 1) & (slots.len() - 1);
        }
        slot
    }

    fn table(&self) -> &(Vec<u32>, Vec<u32>) {
        self.table.get_or_init(|| {
            let mut slots = vec![EMPTY; (3 * self.checksums.len() + 2).next_power_of_two()];
            let first = |row: usize| {
                let slot = self.slot(&slots, self, row);
                slots[slot] = slots[slot].min(row as u32);
                slots[slot]
            };
            let firsts = (0..self.checksums.len()).map(first).collect();
            (slots, firsts)
        })
    }

    /// For each row, the first that has its name.
    pub fn firsts(&self) -> Vec<isize> {
        self.table().1.iter().map(|&row| row as isize).collect()
    }

    /// The first row of each wanted name, or -1.
    pub fn find(&self, wanted: &Names) -> Vec<isize> {
        let slots = &self.table().0;
        let held = (0..wanted.checksums.len()).map(|row| slots[self.slot(slots, wanted, row)]);
        held.map(|row| if row == EMPTY { -1 } else { row as isize }).collect()
    }

    /// The rows whose name starts with any of these pairs of bytes, in either case of ASCII letters.
    pub fn starting_with(&self, pairs: &[[u8; 2]]) -> Vec<isize> {
        let starts = |name: &[u8]| {
            name.first_chunk().is_some_and(|own: &[u8; 2]| pairs.contains(&own.map(|byte| byte.to_ascii_lowercase())))
        };
        (0..self.checksums.len()).filter(|&row| starts(self.name(row))).map(|row| row as isize).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(list: &[&str]) -> Names {
        Names::new(&list.concat(), &list.iter().map(|name| name.len() as u32).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn the_first_equal_name_is_found() {
        let among = names(&["CD4", "", "CD8A", "CD4", "é"]);
        assert_eq!(among.find(&names(&["CD8", "CD4", "é", "CD8A"])), [-1, 0, 4, 2]);
        assert_eq!(among.firsts(), [0, 1, 2, 0, 4]);
        assert_eq!(among.starting_with(&[*b"cd"]), [0, 2, 3]);
        assert_eq!(names(&[]).find(&among), [-1; 5]);
        assert!(Names::new("CD4", &[4]).is_err());
    }
}
