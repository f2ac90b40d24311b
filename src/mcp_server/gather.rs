//! Asks all the servers for a list.

use std::time::Duration;

use futures_util::future::join_all;
use rmcp::model::{ClientRequest, PaginatedRequestParams, ServerCapabilities, ServerResult};

use crate::mcp::{Caller, Connection, Health};
use crate::registry::Registry;

/// For all of one server's pages.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_PAGES: usize = 100;

/// Items, and the cursor of the next page.
type Page<T> = (Vec<T>, Option<String>);

/// The items of the running servers that have such a list, each with its server's name. A server that fails or is
/// slow costs only its own.
pub(super) async fn gather<T>(
    registry: &Registry,
    has_list: fn(&ServerCapabilities) -> bool,
    request: fn(PaginatedRequestParams) -> ClientRequest,
    page_of: fn(ServerResult) -> Option<Page<T>>,
) -> Vec<(String, T)> {
    let can_list = |connection: &Connection| {
        matches!(connection.health(), Health::Running)
            && connection.offer().is_some_and(|offer| has_list(&offer.capabilities))
    };
    let servers = registry.connections().filter(|(_, connection)| can_list(connection));
    let lists = servers.map(|(server, connection)| async move {
        let (mut items, mut page) = (Vec::new(), PaginatedRequestParams::default());
        let pages = async {
            for _ in 0..MAX_PAGES {
                let exchange = connection.send(request(page.clone()), Caller { client: None, patience: PATIENCE });
                let (more, cursor) = page_of(exchange.result().await.ok()?)?;
                items.extend(more.into_iter().map(|item| (server.to_owned(), item)));
                page.cursor = Some(cursor.filter(|cursor| !cursor.is_empty())?);
            }
            Some(())
        };
        let _late = tokio::time::timeout(PATIENCE, pages).await;
        items
    });
    join_all(lists.collect::<Vec<_>>()).await.into_iter().flatten().collect()
}
