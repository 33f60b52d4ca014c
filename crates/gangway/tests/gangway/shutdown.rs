//! Stopping on request.

use futures_util::StreamExt;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use tokio_tungstenite::tungstenite::Message;

use crate::support::{Site, Visitor};

test_on_both_databases! {
    async fn sigterm_closes_streams_as_going_away_and_exits_cleanly(store: TestDatabase) {
        let site = Site::new(store).await;
        let mut server = site.serve().await;
        let visitor = Visitor::order_at(&site.origin()).await;
        visitor.instructions().await;
        let mut stream = visitor.stream().await;
        assert!(stream.next().await.unwrap().unwrap().is_text());

        let last_message = stream.fold(None, async |_, message| Some(message.unwrap()));
        let (status, last_message) = tokio::join!(server.terminate(), last_message);

        let Some(Message::Close(Some(close))) = last_message else { panic!("{last_message:?}") };
        assert_eq!(u16::from(close.code), 1001);
        assert_eq!((status.code(), server.stderr()), (Some(0), String::new()));
    }
}
