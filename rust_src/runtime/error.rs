//! The ways in which a kernel can stop early.

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// The input cannot be analysed. The text names the cause and the way out.
    Invalid(String),
    /// As `Invalid`, where one option is the way out. The text is `before`, the option's name and
    /// `after`, so that each interface can spell the option in its own way.
    NeedsOption { before: String, option: &'static str, after: &'static str },
    /// The caller asked to stop.
    Interrupted,
    /// The system refused a buffer of this size.
    OutOfMemory { bytes: usize },
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns `Error::Invalid` with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::runtime::error::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
