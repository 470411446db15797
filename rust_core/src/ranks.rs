//! Ranking, with ties averaged and missing values left out.

/// A word is the top of a value's sort key, in this many digits, then its position.
const DIGITS: usize = 3;
const DIGIT_BITS: usize = 11;
const POSITION_BITS: usize = 64 - DIGITS * DIGIT_BITS;
/// Below this length, comparing is faster than counting digits.
const SHORT: usize = 1024;

/// Scratch space for sorting one vector after another.
#[derive(Default)]
pub struct Ranker {
    order: Vec<u64>,
    spare: Vec<u64>,
}

/// An integer that sorts as the number does, with both zeros equal.
#[inline(always)]
fn sort_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ (((bits as i64 >> 63) as u64) | 1 << 63)
}

impl Ranker {
    /// Call `visit(position, first, last)` for each observed value, from the least up, where `first..=last` are the
    /// zero-based ranks that it shares with its ties. Returns the number observed.
    #[inline]
    pub fn visit(&mut self, values: &[f64], mut visit: impl FnMut(usize, usize, usize)) -> usize {
        // Sorting single words is fastest, so the position replaces the key's lowest bits.
        // The few values that only those bits tell apart are put in order afterwards.
        let low = (1 << POSITION_BITS) - 1;
        self.order.resize(values.len(), 0);
        let mut observed = 0;
        for (position, &value) in values.iter().enumerate() {
            self.order[observed] = sort_key(value) & !low | position as u64;
            observed += usize::from(!value.is_nan());
        }
        self.order.truncate(observed);
        self.sort();
        let value = |word: &u64| values[(word & low) as usize];
        let mut first = 0;
        for close in self.order.chunk_by_mut(|a, b| a ^ b <= low) {
            if let [word] = close {
                visit((*word & low) as usize, first, first);
                first += 1;
                continue;
            }
            close.sort_unstable_by_key(|word| sort_key(value(word)));
            for tied in close.chunk_by(|a, b| value(a) == value(b)) {
                tied.iter().for_each(|word| visit((word & low) as usize, first, first + tied.len() - 1));
                first += tied.len();
            }
        }
        observed
    }

    /// By key, least significant digit first.
    fn sort(&mut self) {
        if self.order.len() < SHORT {
            return self.order.sort_unstable();
        }
        let digit =
            |word: u64, place: usize| (word >> (POSITION_BITS + place * DIGIT_BITS)) as usize % (1 << DIGIT_BITS);
        let mut slots = [[0u32; 1 << DIGIT_BITS]; DIGITS];
        for &word in &self.order {
            slots.iter_mut().enumerate().for_each(|(place, counts)| counts[digit(word, place)] += 1);
        }
        self.spare.resize(self.order.len(), 0);
        for (place, slots) in slots.iter_mut().enumerate() {
            let mut start = 0;
            slots.iter_mut().for_each(|slot| start += std::mem::replace(slot, start));
            for &word in &self.order {
                let slot = &mut slots[digit(word, place)];
                self.spare[*slot as usize] = word;
                *slot += 1;
            }
            std::mem::swap(&mut self.order, &mut self.spare);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn separates_neighbouring_numbers_and_joins_the_zeros() {
        let values = [1f64.next_up(), f64::NAN, 0.0, 1.0, -0.0, -2.0];
        let mut ranks = [None; 6];
        let observed = super::Ranker::default().visit(&values, |i, first, last| ranks[i] = Some((first, last)));
        assert_eq!(
            (observed, ranks),
            (5, [Some((4, 4)), None, Some((1, 2)), Some((3, 3)), Some((1, 2)), Some((0, 0))])
        );
    }
}
