//! What a node refuses to relay, although a block may hold it.

use gangway_graphene::operations::Transfer;
use gangway_graphene::{Needs, Operation, PrivateKey, Role};

use crate::Refusal;
use crate::state::Draft;

pub(crate) const MAX_CUSTOM_DATA_BYTES: u16 = 8_192;
/// Per account and block.
pub(crate) const MAX_CUSTOM_OPERATIONS: u32 = 5;

pub(super) fn check(
    operation: &Operation,
    block: u32,
    draft: &mut Draft<'_>,
) -> Result<(), Refusal> {
    let data = match operation {
        Operation::Transfer(transfer) => return guard_password(transfer, draft),
        Operation::CustomJson(op) => op.json.as_bytes(),
        Operation::Custom(op) => &op.data.0,
        _ => return Ok(()),
    };
    for sender in Needs::of([operation]).accounts() {
        let counted = &mut draft.edit(sender)?.custom_operations;
        let sent = if counted.0 == block { counted.1 } else { 0 };
        if sent == MAX_CUSTOM_OPERATIONS {
            return Err(Refusal::TooManyCustomOperations(sender.clone()));
        }
        *counted = (block, sent + 1);
    }
    if data.len() > MAX_CUSTOM_DATA_BYTES.into() { Err(Refusal::CustomDataTooLong) } else { Ok(()) }
}

fn guard_password(transfer: &Transfer, draft: &Draft<'_>) -> Result<(), Refusal> {
    let Some(sender) = draft.get(&transfer.from) else { return Ok(()) };
    let held = &sender.profile.authorities;
    let (name, memo) = (transfer.from.to_string(), transfer.memo.to_string());
    for (role, authority) in
        [(Role::Owner, &held.owner), (Role::Active, &held.active), (Role::Posting, &held.posting)]
    {
        let derived = PrivateKey::from_login(&name, role, &memo).public_key();
        if authority.key_auths.contains_key(&derived) {
            return Err(Refusal::PasswordInMemo(role));
        }
    }
    Ok(())
}
