//! The swell compiler as a library.
