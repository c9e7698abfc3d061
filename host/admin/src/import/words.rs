//! Looks a word up in a list that is written as one text, with a space between its words.

pub(super) fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

pub(super) fn is_among_ignoring_case(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}
