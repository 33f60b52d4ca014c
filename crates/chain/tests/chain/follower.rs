//! Following a chain through forks, lag and nodes that lie.

use std::sync::Arc;

use gangway_chain::{Block, ChainError, Follower, Pool};
use gangway_devnet::{Cover, Fork, Outage};
use gangway_graphene::operations::Transfer;
use gangway_graphene::{Asset, BlockId, SignedTransaction};
use gangway_testkit::Cluster;

/// A caller of the follower, who remembers the memos that it was told are final.
struct Reader {
    cluster: Arc<Cluster>,
    pool: Pool,
    follower: Follower,
    cursor: BlockId,
    finalized: Vec<String>,
    reversible: Vec<String>,
}

fn memos(blocks: &[Block]) -> Vec<String> {
    blocks.iter().flat_map(Block::transfers).map(|it| it.transfer.memo.to_string()).collect()
}

impl Reader {
    async fn on(nodes: usize) -> Self {
        let (cluster, pool) = crate::start(nodes);
        let cursor = pool.final_position(&pool.heads().await.unwrap()).await.unwrap().id;
        let follower = Follower::new(20);
        let mut reader =
            Self { cluster, pool, follower, cursor, finalized: vec![], reversible: vec![] };
        reader.read().await.unwrap();
        reader
    }

    async fn read(&mut self) -> Result<(), ChainError> {
        loop {
            let progress = self.follower.poll(&self.pool, self.cursor).await?;
            for block in progress.finalized {
                assert_eq!(block.previous, self.cursor, "no block is skipped or repeated");
                assert_eq!(block.id, self.cluster.devnet.block(block.number()).unwrap().id());
                assert!(block.number() <= self.cluster.devnet.head().last_final);
                self.cursor = block.id;
            }
            self.finalized.extend(memos(progress.finalized));
            self.reversible = memos(progress.reversible);
            if !progress.is_behind {
                return Ok(());
            }
        }
    }

    /// Reads after every block, until one that is made now is final.
    async fn read_live(&mut self) {
        for _ in 0..=20 {
            self.cluster.produce();
            self.read().await.unwrap();
        }
    }

    fn transfer(&self, memo: &str) -> SignedTransaction {
        let amount = Asset::blurt(1_000);
        let transfer =
            Transfer { from: "alice".into(), to: "join".into(), amount, memo: memo.into() };
        self.cluster.devnet.sign(vec![transfer.into()])
    }

    fn pay(&self, memo: &str) -> SignedTransaction {
        let signed = self.transfer(memo);
        self.cluster.devnet.push(signed.clone()).unwrap();
        signed
    }

    fn is_caught_up(&self) -> bool {
        self.cursor.number() == self.cluster.devnet.head().last_final
    }
}

#[tokio::test]
async fn a_transfer_is_shown_while_reversible_and_given_once_when_final() {
    let mut reader = Reader::on(1).await;
    reader.pay("one");
    reader.cluster.produce();
    reader.read().await.unwrap();
    assert_eq!((reader.finalized.len(), reader.reversible.len()), (0, 1));
    reader.read_live().await;
    assert_eq!((reader.finalized, reader.reversible), (vec!["one".to_owned()], vec![]));
}

#[tokio::test]
async fn at_the_head_each_block_is_fetched_once_across_the_pool() {
    let mut reader = Reader::on(3).await;
    let fetches = |reader: &Reader| -> usize {
        reader.cluster.nodes.iter().map(|node| node.calls("block_api.get_block")).sum()
    };
    let before = fetches(&reader);
    reader.read_live().await;
    assert_eq!(fetches(&reader) - before, 21);
}

#[tokio::test]
async fn a_fork_of_any_reversible_depth_replaces_what_was_shown() {
    for depth in 1..=17 {
        let mut reader = Reader::on(2).await;
        reader.pay("dropped");
        (0..depth).for_each(|_| _ = reader.cluster.produce());
        reader.read().await.unwrap();
        assert_eq!(reader.reversible, ["dropped"]);
        let fork = Fork::of_depth(depth).discarding().led_by(reader.transfer("kept"));
        reader.cluster.devnet.fork(fork).unwrap();
        reader.read_live().await;
        assert_eq!(reader.finalized, ["kept"], "depth {depth}");
    }
}

#[tokio::test]
async fn a_poll_that_was_not_committed_is_given_again() {
    let mut reader = Reader::on(2).await;
    reader.pay("one");
    reader.cluster.finalize();
    let lost = reader.follower.poll(&reader.pool, reader.cursor).await.unwrap();
    assert_eq!(memos(lost.finalized), ["one"]);
    reader.read().await.unwrap();
    assert_eq!(reader.finalized, ["one"]);
}

#[tokio::test]
async fn one_node_of_three_can_neither_invent_nor_hide() {
    for cover in [Cover::TrueHeader, Cover::ForgedBranch] {
        for (liar, is_live) in [(0, true), (1, false), (2, true), (2, false)] {
            let mut reader = Reader::on(3).await;
            let node = reader.cluster.nodes[liar].clone();
            node.invent(
                reader.cluster.devnet.head().number + 1,
                reader.transfer("invented"),
                cover,
            );
            node.omit(reader.pay("hidden").id(), cover);
            node.overstate_finality();
            if is_live {
                reader.cluster.produce();
                reader.read().await.unwrap();
                assert_eq!(reader.reversible, ["hidden"]);
            } else {
                (0..100).for_each(|_| _ = reader.cluster.produce());
            }
            reader.read_live().await;
            assert_eq!(reader.finalized, ["hidden"], "{cover:?} from node {liar}");
        }
    }
}

#[tokio::test]
async fn a_liar_cannot_hold_up_two_honest_nodes_that_are_apart() {
    let mut reader = Reader::on(3).await;
    let next = reader.cluster.devnet.head().number + 1;
    reader.cluster.nodes[0].invent(next, reader.transfer("invented"), Cover::ForgedBranch);
    reader.cluster.nodes[1].lag(3);
    reader.pay("real");
    (0..5).for_each(|_| _ = reader.cluster.produce());
    reader.read_live().await;
    assert_eq!(reader.finalized, ["real"]);
}

#[tokio::test]
async fn the_majority_removes_a_liar_for_a_while() {
    let mut reader = Reader::on(3).await;
    let liar = reader.cluster.nodes[0].clone();
    liar.omit(reader.pay("hidden").id(), Cover::ForgedBranch);
    reader.read_live().await;
    let asked = liar.requests();
    reader.read_live().await;
    assert_eq!(liar.requests(), asked);

    liar.heal();
    (0..200).for_each(|_| _ = reader.cluster.produce());
    reader.read().await.unwrap();
    assert!(liar.requests() > asked);
}

#[tokio::test]
async fn a_tie_pauses_before_the_contested_block() {
    let mut reader = Reader::on(2).await;
    reader.cluster.nodes[1].omit(reader.pay("contested").id(), Cover::ForgedBranch);
    let contested = reader.cluster.finalize();
    assert!(matches!(reader.read().await, Err(ChainError::Tie(_))));
    assert!(reader.cursor.number() < contested);

    reader.cluster.nodes[1].heal();
    reader.read().await.unwrap();
    assert_eq!(reader.finalized, ["contested"]);
}

#[tokio::test]
async fn lag_is_no_contradiction_and_the_quorum_never_shrinks() {
    let mut reader = Reader::on(2).await;
    let slow = reader.cluster.nodes[1].clone();
    slow.stall();
    reader.pay("one");
    reader.read_live().await;
    assert!(reader.finalized.is_empty());

    slow.fail(Outage::Down);
    assert!(matches!(
        reader.read().await,
        Err(ChainError::NoQuorum { answered: 1, quorum: 2, .. })
    ));
    slow.heal();
    reader.read_live().await;
    assert_eq!(reader.finalized, ["one"]);
}

#[tokio::test]
async fn a_third_node_covers_any_outage_of_one() {
    for outage in
        [Outage::Down, Outage::Hanging, Outage::RateLimited, Outage::BadGateway, Outage::Busy]
    {
        let mut reader = Reader::on(3).await;
        reader.cluster.nodes[0].fail(outage);
        reader.read_live().await;
        assert!(reader.is_caught_up(), "{outage:?}");
    }
}

#[tokio::test]
async fn catching_up_learns_each_nodes_batch_limit() {
    let mut reader = Reader::on(2).await;
    reader.cluster.nodes[0].refuse_batches();
    reader.cluster.nodes[1].limit_batches(7);
    reader.pay("one");
    (0..300).for_each(|_| _ = reader.cluster.produce());
    reader.read().await.unwrap();
    assert!(reader.is_caught_up());
    assert_eq!(reader.finalized, ["one"]);
    let batching = &reader.cluster.nodes[1];
    assert!(batching.calls("block_api.get_block") > 2 * batching.requests());
}

#[tokio::test]
async fn a_cursor_from_another_history_is_reported_and_never_passed() {
    let mut reader = Reader::on(2).await;
    reader.cursor.0[19] ^= 1;
    assert_eq!(reader.read().await, Err(ChainError::Diverged(reader.cursor.number())));
}
