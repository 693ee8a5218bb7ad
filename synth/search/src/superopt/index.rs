//! A hash index over a list that grows and shrinks at its end, as a depth-first search's do.

const BUCKET_BITS: u32 = 13;
const NONE: u32 = u32::MAX;

/// Finds the positions of a list by key.
#[derive(Clone, Debug)]
pub struct Index {
    heads: Box<[u32; 1 << BUCKET_BITS]>,
    /// The key at each position, and the previous position in its bucket.
    entries: Vec<(u64, u32)>,
}

impl Default for Index {
    fn default() -> Self {
        Index { heads: Box::new([NONE; 1 << BUCKET_BITS]), entries: Vec::new() }
    }
}

#[inline(always)]
fn bucket(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKET_BITS)) as usize
}

impl Index {
    /// Gives the next position a key.
    pub fn push(&mut self, key: u64) {
        let previous = std::mem::replace(&mut self.heads[bucket(key)], self.entries.len() as u32);
        self.entries.push((key, previous));
    }

    pub fn truncate(&mut self, length: usize) {
        for (key, previous) in self.entries.drain(length..).rev() {
            self.heads[bucket(key)] = previous;
        }
    }

    /// The positions with `key`, latest first.
    #[inline(always)]
    pub fn get(&self, key: u64) -> impl Iterator<Item = usize> {
        let mut next = self.heads[bucket(key)];
        std::iter::from_fn(move || {
            loop {
                let (position, &(found, previous)) =
                    (next as usize, self.entries.get(next as usize)?);
                next = previous;
                if found == key {
                    return Some(position);
                }
            }
        })
    }
}
