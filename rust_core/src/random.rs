//! Seeded random streams that do not depend on which thread draws from them.

use rand::{Rng as _, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

pub type Generator = Xoshiro256PlusPlus;

/// The generator of one unit of work (a chain, a sample, a permutation).
pub fn stream(seed: u64, index: u64) -> Generator {
    // Scrambling first keeps (seed, index + 1) apart from (seed + 1, index).
    let scrambled = SplitMix64::seed_from_u64(seed).next_u64();
    Generator::seed_from_u64(scrambled ^ index)
}
