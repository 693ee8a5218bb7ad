//! The comments that turn `optimize` off and on again.

/// `Some(true)` for a comment that starts `synth: off`, and `Some(false)` for `synth: on`.
pub fn turns_off(comment: &str) -> Option<bool> {
    let mut words = comment.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    if !words.next()?.eq_ignore_ascii_case("synth") {
        return None;
    }
    let state = words.next()?;
    [("off", true), ("on", false)]
        .iter()
        .find(|(word, _)| word.eq_ignore_ascii_case(state))
        .map(|switch| switch.1)
}
