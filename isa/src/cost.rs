//! What code costs, and which of two costs is lower.

use std::fmt;
use std::iter::Sum;
use std::ops::Add;
use std::str::FromStr;

/// The three costs of an instruction or a sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cost {
    /// The sum of the instructions' times.
    pub time: u32,
    /// Bytes.
    pub size: u32,
    /// Loads and stores.
    pub memory: u32,
}

/// The cost to minimise. The other two break ties, in the order time, size, memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Metric {
    /// [`Cost::time`].
    #[default]
    Time,
    /// [`Cost::size`].
    Size,
    /// [`Cost::memory`].
    Memory,
}

impl Metric {
    const NAMES: [(Metric, &str); 3] =
        [(Metric::Time, "time"), (Metric::Size, "size"), (Metric::Memory, "memory")];

    /// The part of `cost` that this measures.
    pub fn of(self, cost: Cost) -> u32 {
        self.rank(cost)[0]
    }

    /// A key that orders costs, ties broken.
    pub fn rank(self, cost: Cost) -> [u32; 3] {
        let Cost { time, size, memory } = cost;
        match self {
            Metric::Time => [time, size, memory],
            Metric::Size => [size, time, memory],
            Metric::Memory => [memory, time, size],
        }
    }

    /// Whether `a` costs strictly less than `b`.
    pub fn prefers(self, a: Cost, b: Cost) -> bool {
        self.rank(a) < self.rank(b)
    }
}

impl Add for Cost {
    type Output = Cost;

    fn add(self, other: Cost) -> Cost {
        Cost {
            time: self.time + other.time,
            size: self.size + other.size,
            memory: self.memory + other.memory,
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Cost {
        costs.fold(Cost::default(), Cost::add)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES[*self as usize].1)
    }
}

impl FromStr for Metric {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        found.map(|&(metric, _)| metric).ok_or_else(|| "expected time, size or memory".into())
    }
}
