//! Listings that come in pages.

use crate::Error;

/// The items of all pages, or an error. `fetch` is given the token of a page, or none for the
/// first, and gives its items and the next token. An empty token counts as none.
///
/// ```
/// use rootstock_guest_sdk::{Result, all_pages};
///
/// let items: Result<_> = all_pages(|token| match token {
///     None => Ok((vec![1, 2], Some("more".into()))),
///     Some(_) => Ok((vec![3], None)),
/// });
/// assert_eq!(items.unwrap(), [1, 2, 3]);
///
/// let endless: Result<_> = all_pages(|_| Ok((vec![1], Some("again".into()))));
/// assert!(endless.is_err());
/// ```
pub fn all_pages<T, E: From<Error>>(
    mut fetch: impl FnMut(Option<&str>) -> Result<(Vec<T>, Option<String>), E>,
) -> Result<Vec<T>, E> {
    let (mut items, mut tokens) = (Vec::new(), Vec::<String>::new());
    loop {
        let (page, next) = fetch(tokens.last().map(String::as_str))?;
        items.extend(page);
        match next.filter(|token| !token.is_empty()) {
            None => return Ok(items),
            Some(token) if tokens.contains(&token) => {
                return Err(Error::internal("a page token came twice").into());
            }
            Some(token) => tokens.push(token),
        }
    }
}
