/* Generated from crates/gangway/tests/snapshots/openapi.json by `cargo xtask bundle`. */

export interface paths {
    "/api/delegation": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Whether an account has our posting delegation, and what removes it */
        get: operations["get_api_delegation"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/delegation/remove": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Broadcast the removal that the account's owner has signed */
        post: operations["post_api_delegation_remove"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/gifts": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Order a gift, and get the order's cookie */
        post: operations["post_api_gifts"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/gifts/current/link": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** The link of a gift that is paid for and unused */
        post: operations["post_api_gifts_current_link"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/gifts/current/refund": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Send a gift's held payment back, which voids its link */
        post: operations["post_api_gifts_current_refund"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/gifts/resume": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Get a gift's cookie with the secret of its receipt link */
        post: operations["post_api_gifts_resume"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/invitations/check": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** What an invitation offers */
        post: operations["post_api_invitations_check"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/invitations/redeem": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Have an account made with an invitation, and get the order's cookie */
        post: operations["post_api_invitations_redeem"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Order an account, and get the order's cookie */
        post: operations["post_api_orders"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/current": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The order that the cookie opens */
        get: operations["get_api_orders_current"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/current/abandon": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Give the order up */
        post: operations["post_api_orders_current_abandon"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/current/backup": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Let the backup for another name open this order, before a rename */
        post: operations["post_api_orders_current_backup"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/current/rail": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Choose how to pay, and get the instructions */
        post: operations["post_api_orders_current_rail"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/current/refund": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Send a held payment back, with a signed challenge */
        post: operations["post_api_orders_current_refund"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/current/rename": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Spend the payment on another name, if the first was taken */
        post: operations["post_api_orders_current_rename"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/current/renew": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Open a new order with the same name, keys and referral */
        post: operations["post_api_orders_current_renew"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/current/request": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Leave a message for the operator */
        post: operations["post_api_orders_current_request"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/current/stream": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** A WebSocket that sends the order whenever it changes */
        get: operations["get_api_orders_current_stream"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/current/use": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Buy the account with a held payment */
        post: operations["post_api_orders_current_use"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/resume": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Take an order back with a signed challenge */
        post: operations["post_api_orders_resume"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/orders/resume/challenge": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** A challenge to sign with the owner key */
        post: operations["post_api_orders_resume_challenge"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/payment/capability": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Whether each rail takes payments now */
        get: operations["get_api_payment_capability"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/username-availability": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Whether a name can be ordered */
        get: operations["get_api_username_availability"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/demo/pay": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Pay from a rich account, in play money */
        post: operations["post_demo_pay"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/auth/passkeys": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List your passkeys */
        get: operations["get_v1_auth_passkeys"];
        put?: never;
        /** Add a passkey */
        post: operations["post_v1_auth_passkeys"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/auth/passkeys/options": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Get a challenge for a new passkey */
        post: operations["post_v1_auth_passkeys_options"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/auth/passkeys/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /** Revoke a passkey */
        delete: operations["delete_v1_auth_passkeys_id"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/auth/session": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Who is signed in, and the token for writes */
        get: operations["get_v1_auth_session"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/auth/sign-in/passkey": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Sign in with a passkey */
        post: operations["post_v1_auth_sign_in_passkey"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/auth/sign-in/passkey/options": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Get a challenge */
        post: operations["post_v1_auth_sign_in_passkey_options"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /**
         * @description How far a checkout has come.
         * @enum {string}
         */
        CheckoutState: "opening" | "open" | "pending" | "paid" | "closed";
        /**
         * @description Why the provider refused a payment that the buyer had approved. No money has moved. The
         *     checkout stays open, and is tried again once the buyer has been back to its page.
         * @enum {string}
         */
        Decline: "buyer" | "seller";
        DetectionView: {
            /** Format: int32 */
            blockIntervalSeconds?: number | null;
            /** @description The chain that these blocks are on: the rail's while the order is unpaid, and then Blurt. */
            chain: components["schemas"]["Rail"];
            /** Format: int32 */
            foundBlock?: number | null;
            /** Format: int32 */
            headBlock: number;
            /** Format: int32 */
            lastIrreversibleBlock: number;
            transactionId?: string | null;
        };
        /** @description A browser that a user has signed in on. */
        Device: {
            /** @description Such as "Firefox on Linux". */
            agent: string;
            /** @description `phone`, `tablet`, `desktop` or `unknown`. */
            device_type?: string;
            /** @description The /24 or /56 that it last came from. */
            network: string;
            seen_at: string;
            /** Format: int64 */
            sign_ins: number;
        };
        /** @description Transfers that are too small to matter. Anyone may have sent them. */
        DustTotal: {
            /** @example 0.012 BLURT */
            amount: string;
            /** Format: int32 */
            count: number;
        };
        EnvelopeError: {
            code: string;
            message: string;
        };
        Error: {
            error: string;
        };
        /** @description An entry, without its personal values or its hashes. */
        ExportedEntry: {
            at: string;
            details: Record<string, unknown>;
            kind: string;
            /** Format: int64 */
            seq: number;
            subject: string;
        };
        /** @description A country, and what more is known. */
        GeoLocation: {
            city?: string | null;
            /** @description Two capitals, as in ISO 3166. */
            country: string;
            /**
             * Format: double
             * @description To a tenth of a degree.
             */
            latitude?: number | null;
            /** Format: double */
            longitude?: number | null;
            region?: string | null;
        };
        /** @enum {string} */
        GiftStatus: "unused" | "redeemed" | "revoked";
        /** @description What has become of a gift that is paid for. */
        GiftView: {
            redeemedBy?: string | null;
            status: components["schemas"]["GiftStatus"];
        };
        /**
         * @description How well a part works, from best to worst.
         * @enum {string}
         */
        Health: "ok" | "degraded" | "down";
        HealthReport: {
            parts: {
                [key: string]: components["schemas"]["Health"];
            };
            /** @description The worst of the parts. */
            status: components["schemas"]["Health"];
        };
        /** @description A range of addresses that gets 403 from every route. */
        IpBlock: {
            created_at: string;
            created_by: string;
            expires_at?: string | null;
            id: string;
            /** @description In CIDR form. */
            range: string;
            reason: string;
        };
        /** @description A ledger entry about a user. */
        Moment: {
            at: string;
            /**
             * @description Those of `actor`, `method`, `reason`, `role`, `agent` and `network` that it has. The last two
             *     need the permission `users.locate`.
             */
            facts: {
                [key: string]: string;
            };
            kind: string;
            /** Format: int64 */
            seq: number;
        };
        /** @enum {string} */
        OperationKind: "account_create" | "transfer" | "referral";
        /** @enum {string} */
        OperationStatus: "pending" | "broadcast_pending" | "broadcast" | "included" | "confirmed" | "not_required" | "incident";
        OperationView: {
            /**
             * @description The creation fee or the starting balance, once it is on chain.
             * @example 210.000 BLURT
             */
            amount?: string | null;
            /** Format: int32 */
            block?: number | null;
            incident?: components["schemas"]["Outcome"] | null;
            kind: components["schemas"]["OperationKind"];
            status: components["schemas"]["OperationStatus"];
            transactionId?: string | null;
        };
        /**
         * @description What an order is for.
         * @enum {string}
         */
        OrderKind: "account" | "gift" | "invited" | "relayed";
        /** @description Another order with the same name and keys, which has a payment or an unfinished refund. */
        OtherOrder: {
            /** @description It has a payment that is not refunded, so the buyer should not pay before looking at it. */
            isPaid: boolean;
            reference: string;
        };
        /**
         * @description How a transaction ended. Each outcome is based on final blocks, so none is ever undone.
         * @enum {string}
         */
        Outcome: "confirmed" | "not_required" | "fee_unpayable" | "attempts_exhausted" | "name_taken" | "referral_window_missed" | "already_spent";
        /**
         * @description What became of a payment. We hold it, unless it is used, refunded or dismissed.
         * @enum {string}
         */
        PaymentOutcome: "used" | "refunded" | "disputed" | "gift" | "part" | "underpaid" | "overpaid" | "wrong_asset" | "late" | "repeated" | "uninvited" | "no_room" | "account_not_made" | "suspect" | "savings" | "recurrent" | "dismissed";
        PaymentView: components["schemas"]["PriceLines"] & {
            /**
             * @description The quote, which never changes. What is still to pay is `remaining`.
             * @example 210.000 BLURT
             */
            amount: string;
            /** @description The provider's page, for as long as it can be paid. */
            checkoutUrl?: string | null;
            decline?: components["schemas"]["Decline"] | null;
            /**
             * @description Present if `received` is more than `amount`.
             * @example 210.000 BLURT
             */
            excess?: string | null;
            /** @example 210.000 BLURT */
            fee: string;
            memo: string;
            rail: components["schemas"]["Rail"];
            /** @example 210.000 BLURT */
            received: string;
            /** @example 210.000 BLURT */
            remaining: string;
            /** @example 210.000 BLURT */
            startingBalance: string;
            /** @description The account to pay, on a chain. */
            to?: string | null;
        };
        /** @description Both lists are in the order in which they are signed. */
        PostingAuthority: {
            /** @description Each delegate's name and weight. */
            accounts: [
                string,
                number
            ][];
            /** @description Each key's 33 bytes in hex, and its weight. */
            keys: [
                string,
                number
            ][];
            /** Format: int32 */
            threshold: number;
        };
        /** @description The lines that add up to a price. A price with no margin and no surcharge has none. */
        PriceLines: {
            /**
             * @description What the operator keeps. It buys no BLURT.
             * @example 0.06 USD
             */
            margin?: string | null;
            /**
             * @description What the creation fee and the starting balance cost.
             * @example 0.60 USD
             */
            subtotal?: string | null;
            /**
             * @description What covers the provider's fee. It buys no BLURT.
             * @example 0.33 USD
             */
            surcharge?: string | null;
        };
        Proof: {
            challenge: string;
            signature: string;
            username: string;
        };
        /**
         * @description Who takes the buyer's money.
         * @enum {string}
         */
        Provider: "stripe" | "paypal" | "btcpay";
        /** @enum {string} */
        ProvisioningStatus: "creating_account" | "finalizing" | "complete" | "complete_with_incident" | "needs_intervention";
        ProvisioningView: {
            /** @description The creation, the funding and the referral. The first two share a transaction. */
            operations: components["schemas"]["OperationView"][];
            status: components["schemas"]["ProvisioningStatus"];
            waitingForFunds: boolean;
        };
        PublicKeys: {
            active: string;
            memo: string;
            owner: string;
            posting: string;
        };
        /** @enum {string} */
        Rail: "BLURT" | "HIVE" | "STEEM" | "CARD" | "PAYPAL" | "LIGHTNING";
        RailCapability: components["schemas"]["PriceLines"] & {
            available: boolean;
            /** @description Present if the operator has paused sales. */
            paused?: boolean;
            /**
             * @description Left out while it cannot be worked out.
             * @example 0.60 USD
             */
            price?: string | null;
            /** @example 210.000 BLURT */
            startingBalance: string;
        };
        Referral: {
            campaign?: string | null;
            referrer: string;
        };
        RefundChoice: {
            /** @description The `id` of one of the order's `payments`. */
            payment: string;
            /** @description It must be true for a transfer, because an exchange would not credit the refund to the buyer. */
            senderIsNoExchange?: boolean;
        };
        /**
         * @description What a buyer gets who takes a held payment back. The fee is what the payment and its refund cost
         *     us, so that paying and taking back, over and over, gains nothing and costs us nothing.
         */
        RefundOffer: {
            /**
             * @description What goes back.
             * @example 299.912 BLURT
             */
            amount: string;
            /** @example 0.088 BLURT */
            fee: string;
            /** @description The account that sent the BLURT. A provider's payment goes back to where it came from. */
            to?: string | null;
        };
        /** @enum {string} */
        RefundState: "pending" | "done" | "failed";
        RefundView: {
            /** @example 210.000 BLURT */
            amount: string;
            /** @description Where a Lightning payer claims it. */
            claimUrl?: string | null;
            rail: components["schemas"]["Rail"];
            status: components["schemas"]["RefundState"];
            to?: string | null;
        };
        /** @description When the name is free for others again. */
        Release: {
            /** Format: date-time */
            retryAt?: string | null;
            status: string;
        };
        /** @description A buyer's request about their order. */
        RequestView: {
            /** @description How to reach the buyer, in their own words. */
            contact?: string | null;
            /** Format: date-time */
            createdAt: string;
            /** @description Whether it still waits for an operator. */
            isOpen: boolean;
            message: string;
        };
        /**
         * @description Why an operator has to review an order's payment.
         * @enum {string}
         */
        Review: "underpaid" | "overpaid" | "wrong_asset";
        /**
         * @description A person's rank. Each may do all that the ones before it may.
         * @enum {string}
         */
        Role: "customer" | "staff" | "admin" | "super_admin";
        /** @description The latest time that a user registered or signed in from one place. */
        Signal: {
            at: string;
            /**
             * Format: int64
             * @description Its number in the ledger.
             */
            entry: number;
            /** @description Whether they had been seen before, and only in other countries. */
            is_new_country: boolean;
            /** @description `user.registered` or `user.signed_in`. */
            kind: string;
            /** @description The /24 or /56 that they came from. */
            network: string;
            place: components["schemas"]["GeoLocation"];
            user: string;
        };
        /** @description Every final payment that names an order. */
        Statement: {
            /** @description The first 1,000 transfers of dust, added up for each asset. */
            dust: components["schemas"]["DustTotal"][];
            /** @description Whether the count has stopped, so that there may be more. */
            moreDust: boolean;
            /** @description Oldest first, without the dust. */
            payments: components["schemas"]["StatementLine"][];
            request?: components["schemas"]["RequestView"] | null;
        };
        /** @description One payment. */
        StatementLine: {
            /** @example 210.000 BLURT */
            amount: string;
            /** @description Whether the buyer can have the account made with it. */
            canUse: boolean;
            /** @description The account that sent it, on a chain. */
            from?: string | null;
            /** @example BLURT:1234:0:0 */
            id: string;
            outcome: components["schemas"]["PaymentOutcome"];
            rail: components["schemas"]["Rail"];
            /** Format: date-time */
            recordedAt: string;
            refund?: components["schemas"]["RefundView"] | null;
            refundOffer?: components["schemas"]["RefundOffer"] | null;
            /** @description The transaction's id, or the provider's id for the payment. */
            transactionId?: string | null;
        };
        /** @description Counts of users. Someone who has been erased is in none but `sign_ins`. */
        Stats: {
            /** @description By what each last signed in on. */
            by_agent: {
                [key: string]: number;
            };
            /** @description Such as "Lyon, Rhône, FR". Beyond 1,000 of them, the rest are counted as "Other". */
            by_city?: {
                [key: string]: number;
            };
            /** @description By where each was last seen. */
            by_country: {
                [key: string]: number;
            };
            /** @description `phone`, `tablet`, `desktop` or `unknown`. */
            by_device_type?: {
                [key: string]: number;
            };
            /** @description Such as "Rhône, FR". Beyond 1,000 of them, the rest are counted as "Other". */
            by_region?: {
                [key: string]: number;
            };
            by_role: {
                [key: string]: number;
            };
            by_status: {
                [key: string]: number;
            };
            /** Format: int64 */
            sign_ins: number;
            /**
             * Format: int64
             * @description The last ledger entry that is counted.
             */
            through_entry: number;
            /** Format: int64 */
            users: number;
        };
        /**
         * @description Where an order's payment stands.
         * @enum {string}
         */
        Status: "awaiting_payment" | "payment_observed" | "payment_recorded" | "manual_review" | "settled" | "expired";
        /** @description The fields of a transaction whose one operation is an `account_update` that sets `posting`. */
        UnsignedRemoval: {
            chainId: string;
            /**
             * Format: int32
             * @description In seconds since 1970.
             */
            expiration: number;
            posting: components["schemas"]["PostingAuthority"];
            /** Format: int32 */
            refBlockNum: number;
            /** Format: int32 */
            refBlockPrefix: number;
        };
        /** @description One of the site's own users. */
        User: {
            /** @description When the account was made. */
            created_at: string;
            /** @description What they sign in with. */
            email: string;
            /** @description Whether the address is known to be theirs. */
            email_verified: boolean;
            /** @description Their id, which is also their subject in the ledger. */
            id: string;
            /** @description What to call them. */
            name?: string | null;
            /** @description Their number. */
            phone?: string | null;
            /** @description Whether they have read a code that was sent to it. */
            phone_verified: boolean;
            /** @description What they may do. */
            role: components["schemas"]["Role"];
            /** @description When they last signed in. */
            signed_in_at?: string | null;
            status: ("pending" | "active" | "blocked" | "banned" | "deleted") & Record<string, unknown>;
            /** @description Another thing to sign in with. */
            username?: string | null;
        };
        View: components["schemas"]["Statement"] & {
            /** @description A transfer for it is in a block that is not final yet. */
            arriving: boolean;
            /** @description Its name was taken, and its payment will buy another. */
            canRename: boolean;
            /** @description A new order with the same name and keys can take its place. */
            canRenew: boolean;
            /** @description It has ended, and blocks that may hold a late payment are still to be checked. */
            checking: boolean;
            /** Format: date-time */
            createdAt: string;
            detection?: components["schemas"]["DetectionView"] | null;
            /** Format: date-time */
            expiresAt: string;
            /** @description The deadline has passed, but a payment made in time may still turn up. */
            finalizing: boolean;
            gift?: components["schemas"]["GiftView"] | null;
            kind: components["schemas"]["OrderKind"];
            /** @description Its name has been registered, and not by this order. */
            nameTaken: boolean;
            otherOrders: components["schemas"]["OtherOrder"][];
            payment?: components["schemas"]["PaymentView"] | null;
            provisioning?: components["schemas"]["ProvisioningView"] | null;
            reference: string;
            /** @description Who brought the buyer, if anyone did. */
            referrer?: string | null;
            refunds: components["schemas"]["RefundView"][];
            /** @description It has changed its name, so only the newer backup opens the account. */
            renamed: boolean;
            review?: components["schemas"]["Review"] | null;
            status: components["schemas"]["Status"];
            username: string;
            withdrawal?: components["schemas"]["Withdrawal"] | null;
        };
        /** @enum {string} */
        VitalName: "CLS" | "FCP" | "INP" | "LCP" | "TTFB";
        /**
         * @description Why an unpaid order stopped asking for money. A payment that was on its way still counts.
         * @enum {string}
         */
        Withdrawal: "displaced" | "name_taken" | "replaced";
        "market.AnsweredReview": components["schemas"]["market.Review"] & {
            /** @description Always true, because a review without a conversation is rejected. */
            has_verified_chat: boolean;
            /** @description The newest 20, newest first. */
            responses: components["schemas"]["market.Response"][];
        };
        "market.AssetVolume": {
            asset: string;
            /**
             * Format: double
             * @description For each review, the middle of its order's amounts. Different currencies are added as one.
             */
            estimated_volume: number;
            /**
             * Format: int64
             * @description How many orders were reviewed.
             */
            trade_count: number;
        };
        "market.Bid": components["schemas"]["market.BidTerms"] & components["schemas"]["market.BidOrder"] & {
            /** Format: int32 */
            extension_count: number;
            /** @description Whether it holds a slot now, even if its order is not shown. */
            is_visible: boolean;
            last_extended_at?: components["schemas"]["market.Time"] | null;
            order_permlink: string;
        };
        "market.BidOrder": {
            order_accepted_assets?: components["schemas"]["market.Raw"] | null;
            order_amount_max?: components["schemas"]["market.Raw"] | null;
            order_amount_min?: components["schemas"]["market.Raw"] | null;
            order_asset: string;
            order_fiat_currency: string;
            order_payment_methods: components["schemas"]["market.Raw"];
            order_side: string;
            order_status: string;
        };
        /** @description Amounts are strings, with exactly three and six decimals. */
        "market.BidTerms": {
            blurt_paid: string;
            blurt_per_hour: string;
            effective_at: components["schemas"]["market.Time"];
            expires_at: components["schemas"]["market.Time"];
            /** Format: int32 */
            hours_requested: number;
        };
        "market.BlockTerms": {
            created_at: components["schemas"]["market.Time"];
            reason: string;
            /** Format: int32 */
            since_block_num: number;
            /** @description `local` if the block was made on this instance, with no op. */
            since_trx_id: string;
            updated_at: components["schemas"]["market.Time"];
        };
        "market.BlockedAccount": {
            blocked: string;
            created_at: components["schemas"]["market.Time"];
            /** Format: int32 */
            since_block_num: number;
            since_trx_id: string;
            /** @description The same as `created_at`, since a repeated block changes nothing. */
            updated_at: components["schemas"]["market.Time"];
        };
        "market.BookEntry": components["schemas"]["market.Order"] & components["schemas"]["market.ReputationFields"] & {
            asset_network?: string | null;
            display_name?: string | null;
            /** Format: int32 */
            engagement_24h: number;
            first_trade_at?: components["schemas"]["market.Time"] | null;
            posting_pubkey?: string | null;
            profile_json_metadata?: components["schemas"]["market.Raw"] | null;
            reputation_score?: components["schemas"]["market.Stars"] | null;
        };
        /** @description The part of `/v1/instance` that is only shown, and decides nothing. */
        "market.Branding": {
            alt_networks: components["schemas"]["market.OwnAltNetworks"];
            /** @description A URL or null for each coin. A token has an object, with one for each network. */
            chat_link_urls: Record<string, unknown>;
            contact_url?: string | null;
            mcp_url?: string | null;
            name?: string | null;
            operator_matrix_room?: string | null;
            seo: components["schemas"]["market.Seo"];
            tagline?: string | null;
        };
        "market.BySide": {
            buy: components["schemas"]["market.Rating"];
            sell: components["schemas"]["market.Rating"];
        };
        "market.CitedOrder": {
            account: string;
            amount_max?: components["schemas"]["market.Raw"] | null;
            amount_min?: components["schemas"]["market.Raw"] | null;
            asset: string;
            fiat_currency: string;
            permlink: string;
            side: string;
            status: string;
        };
        /** @description The slots at the start of one day, in UTC. */
        "market.ClearingPrice": {
            active_visible_count: number;
            /**
             * Format: double
             * @description The last holder's rate, or 0 if a slot was free.
             */
            clearing_blurt_per_hour: number;
            day: string;
            max_slots: number;
        };
        "market.Counterparty": {
            peer: string;
            /** @description Whether the two have talked enough for a review. */
            reviewable: boolean;
        };
        /** @description Whether the stablecoins trade at par with each other. */
        "market.DepegReport": {
            pair_details: components["schemas"]["market.StablecoinPair"][];
            /** @description `pegged`, `depegged` or `unknown`, by coin. */
            status: {
                [key: string]: string;
            };
            /** Format: double */
            threshold: number;
            usable_pair_count: number;
            /** Format: int64 */
            window_hours: number;
        };
        /** @description Each part is absent unless a caller on the server itself asks for it. */
        "market.Diagnostics": {
            /** @description With `?verbose=1`, if `MARKET_VERBOSE_HEALTH` is on. */
            diagnostics?: Record<string, unknown> | null;
            /** @description With the header `x-morphit-local-health: 1`. */
            fastpath?: Record<string, unknown> | null;
            /** @description With the same header. */
            price_feeds?: Record<string, unknown> | null;
        };
        "market.Earnings": {
            /** Format: double */
            cumulative_blurt_earned: number;
            /** Format: int64 */
            total_orders_attributed: number;
        };
        "market.Endpoint": {
            /** Format: int32 */
            consecutive_failures: number;
            cooldown_ms: number;
            /** @description In a probe, and for a hidden node whose proxy is down. */
            failure_reason?: string | null;
            healthy: boolean;
            /**
             * Format: int32
             * @description Only in a probe.
             */
            http_status?: number | null;
            latency_ms?: number | null;
            transport: components["schemas"]["market.Transport"];
            url: string;
        };
        /** @description Both are null until the first catch-up ends, since a release that is not read yet may set them. */
        "market.FeeAddresses": {
            btc?: string | null;
            xmr?: string | null;
        };
        "market.Feedback": components["schemas"]["market.AnsweredReview"] & {
            reviewer_reputation: components["schemas"]["market.Rating"];
        };
        "market.GivenFeedback": components["schemas"]["market.AnsweredReview"] & {
            subject_reputation: components["schemas"]["market.Rating"];
        };
        "market.HiddenAccount": components["schemas"]["market.BlockTerms"] & {
            blocked: string;
        };
        "market.Instance": components["schemas"]["market.Report"] & {
            /** Format: int32 */
            consecutive_failures: number;
            last_probed_at?: components["schemas"]["market.Time"] | null;
            operator_account: string;
            operator_display_name?: string | null;
            operator_tag?: string | null;
            origin: string;
            registered_at: components["schemas"]["market.Time"];
            status: string;
        };
        "market.Message": {
            ciphertext: string;
            created_at: components["schemas"]["market.Time"];
            header: components["schemas"]["market.Raw"];
            /** Format: int64 */
            id: number;
            order_permlink?: string | null;
            recipient: string;
            sender: string;
            /** @description Only streams include this field. */
            source_trx_id?: string | null;
        };
        "market.NativePrice": {
            /** @description The first 1,000 by name. */
            contributing_traders: string[];
            depeg_report: components["schemas"]["market.DepegReport"];
            null_reason?: string | null;
            /** Format: double */
            price?: number | null;
            tier_attempted: components["schemas"]["market.PriceTier"][];
            tier_used?: string | null;
        };
        "market.Operator": {
            account: string;
            contact_url?: string | null;
            display_name: string;
            /** @description Always true. */
            is_active: boolean;
            registered_at: components["schemas"]["market.Time"];
            stats?: components["schemas"]["market.Earnings"] | null;
            tag: string;
        };
        /** @description The fields that every list of orders has. */
        "market.Order": {
            accepted_assets?: components["schemas"]["market.Raw"] | null;
            account: string;
            amount_max?: components["schemas"]["market.Raw"] | null;
            amount_min?: components["schemas"]["market.Raw"] | null;
            asset: string;
            created_at: components["schemas"]["market.Time"];
            expires_at?: components["schemas"]["market.Time"] | null;
            fee_method: string;
            fiat_currency: string;
            location_region?: string | null;
            payment_methods: components["schemas"]["market.Raw"];
            permlink: string;
            price_model: components["schemas"]["market.Raw"];
            side: string;
            specific_barter_title?: string | null;
            status: string;
            terms?: string | null;
            updated_at: components["schemas"]["market.Time"];
        };
        "market.OwnAltNetworks": {
            ens?: string | null;
            /** @description Always null. Older clients expect the field. */
            i2p?: string | null;
            i2p_b32?: string | null;
            i2p_name?: string | null;
            lokinet?: string | null;
            nostr?: string | null;
            tor?: string | null;
        };
        "market.OwnOrder": components["schemas"]["market.StoredOrder"] & components["schemas"]["market.ReputationFields"] & {
            reciprocity_flagged: boolean;
            reputation_score?: components["schemas"]["market.Stars"] | null;
        };
        "market.PaymentMethod": {
            /** @description `crypto`, `in_person` or `online`. */
            category: string;
            description: string;
            key: string;
            name: string;
            url?: string | null;
        };
        /** @description BLURT's price, as `/v1/health` shows it. */
        "market.PriceFeed": ({
            /** Format: double */
            blurt_fiat: number;
            denomination_fiat: string;
            source: string;
            stale: boolean;
        } | Record<string, unknown>) & {
            enabled: boolean;
        };
        "market.PriceThresholds": {
            min_distinct_traders: number;
            min_stablecoin_count_tier2: number;
            /** Format: int64 */
            order_age_grace_minutes: number;
        };
        /** @description What came of one tier. */
        "market.PriceTier": {
            name: string;
            /** @description `used`, `insufficient_traders` or `skipped`. */
            outcome: string;
            qualifying_traders: number;
            reason?: string | null;
        };
        /** @description All but the name and the key are null for an account that never published one. */
        "market.Profile": {
            account: string;
            display_name?: string | null;
            json_metadata?: components["schemas"]["market.Raw"] | null;
            posting_pubkey?: string | null;
            /** Format: int32 */
            source_block_num?: number | null;
            updated_at?: components["schemas"]["market.Time"] | null;
        };
        /** @description What a set of counted reviews adds up to. */
        "market.Rating": {
            /** Format: int32 */
            count: number;
            weighted_rating?: components["schemas"]["market.Stars"] | null;
        };
        "market.Raw": Record<string, unknown> | unknown[] | string | number | boolean;
        "market.ReadMarker": {
            last_read_at: components["schemas"]["market.Time"];
            /** @description `*` stands for every thread with the peer. */
            order_permlink: string;
            peer: string;
        };
        "market.ReceiptLine": components["schemas"]["market.ReceiptReview"] & {
            /** Format: double */
            age_days: number;
            /** Format: double */
            decay_weight: number;
            excluded_reason?: string | null;
            included: boolean;
        };
        "market.ReceiptReview": {
            created_at: components["schemas"]["market.Time"];
            order_permlink?: string | null;
            /** Format: int32 */
            rating: number;
            reviewer: string;
            source_trx_id: string;
        };
        "market.ReceiptTotals": {
            count_excluded: number;
            count_included: number;
            count_total: number;
            /** Format: double */
            reputation_base?: number | null;
            /** Format: double */
            reputation_bonus: number;
            /** Format: double */
            reputation_experience_frac: number;
            /** Format: double */
            reputation_recency_frac: number;
            reputation_score?: components["schemas"]["market.Stars"] | null;
            /** Format: int32 */
            trade_count: number;
            /** Format: double */
            weight_sum: number;
            weighted_rating?: components["schemas"]["market.Stars"] | null;
        };
        /** @description What an instance says of itself. */
        "market.Report": {
            alt_networks?: {
                [key: string]: string | null;
            } | null;
            /** Format: int64 */
            chain_lag_sec?: number | null;
            contact_url?: string | null;
            /** Format: int64 */
            indexed_block?: number | null;
            name?: string | null;
            tagline?: string | null;
        };
        /** @description The reputation fields of an order. The score is separate, because it changes with time. */
        "market.ReputationFields": {
            /** Format: int32 */
            feedback_count: number;
            is_new_trader: boolean;
            /** Format: int32 */
            trade_count: number;
            weighted_rating?: components["schemas"]["market.Stars"] | null;
        };
        "market.Response": {
            comment: string;
            created_at: components["schemas"]["market.Time"];
            responder: string;
        };
        "market.Review": {
            comment?: string | null;
            created_at: components["schemas"]["market.Time"];
            /** Format: int64 */
            id: number;
            order_account?: string | null;
            order_permlink?: string | null;
            /** Format: int32 */
            rating: number;
            reviewer: string;
            source_trx_id: string;
            subject: string;
            suppressed: boolean;
        };
        "market.Seo": {
            description?: string | null;
            keywords?: string | null;
            title?: string | null;
            twitter_site?: string | null;
        };
        "market.Slot": {
            bid: components["schemas"]["market.BidTerms"];
            /** @description An item of the order book with its `fee_status`. Its amounts are strings. */
            order: Record<string, unknown>;
        };
        "market.StablecoinPair": {
            a: string;
            b: string;
            /**
             * Format: double
             * @description The price of `a` in `b`.
             */
            ratio: number;
            trader_count: number;
        };
        /**
         * Format: double
         * @description A rating or score from 0 to 5, in hundredths.
         */
        "market.Stars": number;
        "market.StoredOrder": components["schemas"]["market.Order"] & {
            completed_counterparty?: string | null;
            fee_status: string;
        };
        "market.Summary": {
            /** @description All null if there is no review. */
            by_rating: {
                [key: string]: number | null;
            };
            by_side: components["schemas"]["market.BySide"];
            /** Format: int32 */
            count: number;
            last_traded_at?: components["schemas"]["market.Time"] | null;
            reciprocity_flagged: boolean;
            /** @description Zero if there is no review. */
            weighted_rating: components["schemas"]["market.Stars"];
        };
        /** @description The messages with one peer about one order. */
        "market.Thread": {
            last_message_at: components["schemas"]["market.Time"];
            last_message_is_mine: boolean;
            /** Format: int64 */
            message_count: number;
            order?: components["schemas"]["market.CitedOrder"] | null;
            peer: string;
        };
        /**
         * Format: date-time
         * @description A time that is written with exactly three decimals: `2026-11-01T12:00:00.000Z`.
         */
        "market.Time": string;
        /**
         * @description In the order in which nodes are listed.
         * @enum {string}
         */
        "market.Transport": "clearnet" | "tor" | "i2p" | "local";
        /** @description One key, and no account. */
        "relay.Authority": {
            account_auths: unknown[];
            key_auths: unknown[][];
            /** Format: int32 */
            weight_threshold: number;
        };
        /**
         * @description What a subscriber can mute.
         * @enum {string}
         */
        "relay.Category": "order" | "chat" | "feedback";
        /** @description Asks for the number below `maxnumber` that gives `challenge` when it is hashed after `salt`. */
        "relay.Challenge": {
            algorithm: string;
            challenge: string;
            /** Format: int64 */
            maxnumber: number;
            salt: string;
            signature: string;
        };
        "relay.Creation": {
            active: components["schemas"]["relay.Authority"];
            /** @description It is not put on the chain. */
            json_metadata: string;
            memo_key: string;
            new_account_name: string;
            owner: components["schemas"]["relay.Authority"];
            posting: components["schemas"]["relay.Authority"];
        };
        /** @enum {string} */
        "relay.PrivacyMode": "standard" | "self_hosted";
        "relay.Solution": {
            algorithm: string;
            challenge: string;
            /** Format: int64 */
            number: number;
            salt: string;
            signature: string;
        };
        "relay.Subscription": {
            endpoint: string;
            keys: components["schemas"]["relay.SubscriptionKeys"];
        };
        "relay.SubscriptionKeys": {
            auth: string;
            p256dh: string;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    get_api_delegation: {
        parameters: {
            query?: {
                username?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        /** @enum {string} */
                        status: "no_account";
                    } | {
                        /** @enum {string} */
                        status: "waiting";
                    } | {
                        removal: components["schemas"]["UnsignedRemoval"];
                        /** @enum {string} */
                        status: "active";
                    } | {
                        /** @enum {string} */
                        status: "removing";
                    } | {
                        /** @enum {string} */
                        status: "removed";
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_delegation_remove: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** Format: int32 */
                    expiration: number;
                    /** Format: int32 */
                    refBlockNum: number;
                    /** Format: int32 */
                    refBlockPrefix: number;
                    signature: string;
                    username: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        /** @enum {string} */
                        status: "no_account";
                    } | {
                        /** @enum {string} */
                        status: "waiting";
                    } | {
                        removal: components["schemas"]["UnsignedRemoval"];
                        /** @enum {string} */
                        status: "active";
                    } | {
                        /** @enum {string} */
                        status: "removing";
                    } | {
                        /** @enum {string} */
                        status: "removed";
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_gifts: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @description The buyer's own account, if they have one. */
                    referrer?: string | null;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_gifts_current_link: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @description Whether to issue a new link, which voids the last. */
                    renew?: boolean;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        /** @description For the person who gets the gift. */
                        link: string;
                        /** @description For the buyer alone. It opens the gift's order in any browser. */
                        receiptLink: string;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_gifts_current_refund: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @description The `id` of one of the order's `payments`. */
                    payment: string;
                    /** @description It must be true for a transfer, because an exchange would not credit the refund to the buyer. */
                    senderIsNoExchange?: boolean;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_gifts_resume: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @description What follows the `#` in the receipt link. */
                    secret: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_invitations_check: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @description The code, or its whole link. */
                    code: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        /** @description Who is recorded as the referrer, unless that is the service itself. */
                        from?: string | null;
                        isGift: boolean;
                        /**
                         * @description Left out for a gift while the creation fee is not known.
                         * @example 200.000 BLURT
                         */
                        startingBalance?: string | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_invitations_redeem: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    code: string;
                    keys: components["schemas"]["PublicKeys"];
                    /** @example newcomer */
                    username: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    keys: components["schemas"]["PublicKeys"];
                    referral?: components["schemas"]["Referral"] | null;
                    /** @example newcomer */
                    username: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    get_api_orders_current: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders_current_abandon: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                        release: components["schemas"]["Release"];
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders_current_backup: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    keys: components["schemas"]["PublicKeys"];
                    referral?: components["schemas"]["Referral"] | null;
                    /** @example newcomer */
                    username: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders_current_rail: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @example BLURT */
                    rail: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders_current_refund: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RefundChoice"] & components["schemas"]["Proof"];
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders_current_rename: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    keys: components["schemas"]["PublicKeys"];
                    referral?: components["schemas"]["Referral"] | null;
                    /** @example newcomer */
                    username: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders_current_renew: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders_current_request: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @description How the operator can reach the buyer. */
                    contact?: string;
                    message: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    get_api_orders_current_stream: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A WebSocket, where the route serves one. `x-message` is what a stream sends. */
            101: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": unknown;
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders_current_use: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @description The `id` of one of the order's `payments`. */
                    payment: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders_resume: {
        parameters: {
            query?: {
                /** @description The reference of one of this browser's orders. The default is the newest. */
                order?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    challenge: string;
                    signature: string;
                    username: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        order?: components["schemas"]["View"] | null;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_api_orders_resume_challenge: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @example newcomer */
                    username: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        challenge: string;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    get_api_payment_capability: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: components["schemas"]["RailCapability"];
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    get_api_username_availability: {
        parameters: {
            query?: {
                username?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        /** @enum {string} */
                        status: "available";
                    } | {
                        /** @enum {string} */
                        status: "taken";
                    } | {
                        finalizing?: boolean;
                        /** Format: date-time */
                        retryAt?: string | null;
                        /** @enum {string} */
                        status: "reserved";
                    } | {
                        reason: string;
                        /** @enum {string} */
                        status: "invalid";
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    post_demo_pay: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @example 210.000 BLURT */
                    amount: string;
                    memo: string;
                    /** @example join */
                    to: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        transactionId: string;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Error"];
                };
            };
        };
    };
    get_v1_auth_passkeys: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: {
                            /** @description When it was added. */
                            created_at: string;
                            /** @description Its id here, which is not the credential's. */
                            id: string;
                            /** @description What its owner calls it. */
                            label: string;
                            /** @description When it last signed in. */
                            used_at?: string | null;
                        }[];
                        error: null;
                        request_id: string;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
        };
    };
    post_v1_auth_passkeys: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @description The `PublicKeyCredential`, as its `toJSON` gives it. */
                    credential: Record<string, unknown>;
                    /** @description What to call a new passkey. The default names the browser. */
                    label?: string;
                    token: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        /** @description A passkey, as its owner sees it. */
                        data: {
                            /** @description When it was added. */
                            created_at: string;
                            /** @description Its id here, which is not the credential's. */
                            id: string;
                            /** @description What its owner calls it. */
                            label: string;
                            /** @description When it last signed in. */
                            used_at?: string | null;
                        };
                        error: null;
                        request_id: string;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
        };
    };
    post_v1_auth_passkeys_options: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: {
                            /** @description The `publicKey` options for `navigator.credentials`, with bytes in base64url. */
                            options: Record<string, unknown>;
                            token: string;
                        };
                        error: null;
                        request_id: string;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
        };
    };
    delete_v1_auth_passkeys_id: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        /** @description The reply where there is nothing more to say. */
                        data: {
                            ok: boolean;
                        };
                        error: null;
                        request_id: string;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
        };
    };
    get_v1_auth_session: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: {
                            /** @description For the header `X-CSRF-Token`. Ask again after signing in or changing the password. */
                            csrf_token: string;
                            user?: components["schemas"]["User"] | null;
                        };
                        error: null;
                        request_id: string;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
        };
    };
    post_v1_auth_sign_in_passkey: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    /** @description The `PublicKeyCredential`, as its `toJSON` gives it. */
                    credential: Record<string, unknown>;
                    /** @description What to call a new passkey. The default names the browser. */
                    label?: string;
                    token: string;
                };
            };
        };
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: {
                            /** @enum {string} */
                            outcome: "signed_in";
                            /**
                             * @description A link has confirmed the address, and removed the password that it was registered with.
                             *     Ask the user for a new one.
                             */
                            password_removed?: boolean;
                            user: components["schemas"]["User"];
                        } | {
                            /** @enum {string} */
                            outcome: "second_factor";
                            token: string;
                        };
                        error: null;
                        request_id: string;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
        };
    };
    post_v1_auth_sign_in_passkey_options: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Success */
            "2XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: {
                            /** @description The `publicKey` options for `navigator.credentials`, with bytes in base64url. */
                            options: Record<string, unknown>;
                            token: string;
                        };
                        error: null;
                        request_id: string;
                    };
                };
            };
            /** @description A refusal */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
            /** @description A failure */
            "5XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        data: null;
                        error: components["schemas"]["EnvelopeError"];
                        request_id: string;
                    };
                };
            };
        };
    };
}
