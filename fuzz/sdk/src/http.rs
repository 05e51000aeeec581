//! An HTTP client that makes no connection: every request gets the body last given to [`serve`].

use std::cell::RefCell;

use crate::Result;

thread_local!(static BODY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

/// Sets the body of later responses.
pub fn serve(body: &[u8]) {
    BODY.set(body.into());
}

/// A request.
pub struct Request;

/// Its response.
pub struct Response;

impl Request {
    /// A GET request.
    pub fn get(_url: impl ToString) -> Self {
        Self
    }

    /// Never fails.
    pub fn send(self) -> Result<Response> {
        Ok(Response)
    }
}

impl Response {
    /// Never fails.
    pub fn error_for_status(self) -> Result<Self> {
        Ok(self)
    }

    /// The body.
    pub fn bytes(self, _limit: u64) -> Result<Vec<u8>> {
        Ok(BODY.with_borrow(Vec::clone))
    }
}
