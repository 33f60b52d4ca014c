//! What Morphit's relay does: free sign-up, rewards and web push.
