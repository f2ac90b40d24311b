//! Serves one client on standard input and output.

use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use super::front::Front;
use super::hub::Hub;
use crate::error::{Error, ErrorKind, Result};

/// Returns when the client closes our input.
pub(crate) async fn serve_stdio(hub: &Arc<Hub>) -> Result<()> {
    match Front::new(hub).serve(rmcp::transport::stdio()).await {
        Ok(service) => drop(service.waiting().await),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        // That error quotes the message, whose arguments may be private.
        Err(ServerInitializeError::ExpectedInitializeRequest(_)) => {
            return Err(Error::new(ErrorKind::Setting, "the client's first message opens no MCP connection"));
        }
        Err(error) => return Err(Error::caused(ErrorKind::Setting, "cannot open the MCP connection", error)),
    }
    Ok(())
}
