//! Do two terms differ?
