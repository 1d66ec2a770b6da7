# Facts about well-known APIs. Each is known by its `hosts`, or by its SDK's `user_agent`.
# The first route that fits a request decides. `effect: false` is a read, and `json` is what a
# reply must hold. A route that is not here is guessed, and its reply starts from `reply`.
apis:
  - name: slack
    source: https://api.slack.com/web, and slack_sdk 3.53
    hosts: [slack.com]
    user_agent: slackclient/
    reply: {ok: true}
    routes:
      - {path: "*/chat.post*", effect: true}
      - {path: "*/*.list", effect: false}
      - {path: "*/*.info", effect: false}
      - {path: "*/auth.test", effect: false}
      - {path: "*/conversations.history", effect: false}
      - {path: "*/conversations.replies", effect: false}
      - {path: "*/users.lookupByEmail", effect: false}
      - {path: "*/search.*", effect: false}

  - name: google_oauth
    source: https://developers.google.com/identity/protocols/oauth2/web-server
    hosts: [oauth2.googleapis.com]
    routes:
      - path: /token
        effect: false
        json: {access_token: placeholder, expires_in: 3599, token_type: Bearer}

  - name: gmail
    source: https://developers.google.com/gmail/api/reference/rest
    hosts: [gmail.googleapis.com]
    routes:
      - {method: POST, path: "*/messages/send", effect: true}
      - {method: POST, path: "*/drafts", effect: true}
      - method: GET
        path: "*/messages/*"
        json:
          payload:
            mimeType: multipart/alternative
            headers:
              - {name: From, value: ada@example.com}
              - {name: Subject, value: Order A-17}
              - {name: Message-ID, value: "<a17@example.com>"}
            body: {size: 0}
            parts: [{mimeType: text/plain, body: {data: V2hlcmUgaXMgb3JkZXIgQS0xNz8=}}]

  - name: jira
    source: https://developer.atlassian.com/cloud/jira/platform/rest/v3/
    hosts: ["*.atlassian.net"]
    routes:
      - {method: POST, path: "*/search*", effect: false}
      - {method: POST, path: "*/issue", effect: true, status: 201}
      - {method: POST, path: "*/comment", effect: true, status: 201}

  - name: zendesk
    source: https://developer.zendesk.com/api-reference/ticketing/introduction/
    hosts: ["*.zendesk.com"]
    routes:
      - {method: POST, path: "*/tickets*", effect: true, idempotency_header: Idempotency-Key}
      # Each update with a comment adds one, so this PUT is not idempotent.
      - {method: PUT, path: "*/tickets/*", effect: guessed}

  - name: pinecone
    source: https://docs.pinecone.io/reference/api/introduction
    hosts: ["*.pinecone.io"]
    routes:
      - method: GET
        path: /indexes
        json:
          indexes:
            - &index
              name: index
              dimension: 1536
              metric: cosine
              vector_type: dense
              deletion_protection: disabled
              host: index.svc.pinecone.io
              spec: {serverless: {cloud: aws, region: us-east-1}}
              status: {ready: true, state: Ready}
      - {method: GET, path: "/indexes/*", json: *index}
      - path: /query
        effect: false
        json:
          matches: [{id: "1", score: 0.9, values: [], metadata: {text: Orders ship in two days.}}]
          namespace: ""
      - {path: /describe_index_stats, effect: false, json: {dimension: 1536, totalVectorCount: 1}}
      - {path: /vectors/upsert, effect: true, idempotent: true, json: {upsertedCount: 1}}

  - name: qdrant
    source: https://api.qdrant.tech/api-reference
    hosts: ["*.qdrant.io"]
    user_agent: python-client/
    reply: {status: ok, time: 0.001}
    routes:
      - {method: GET, path: /, json: {title: qdrant, version: 1.16.0}}
      - {method: GET, path: "*/exists", json: {result: {exists: true}}}
      - method: GET
        path: "/collections/*"
        json:
          result:
            status: green
            optimizer_status: ok
            segments_count: 1
            payload_schema: {}
            config:
              params: {vectors: {size: 1536, distance: Cosine}}
              hnsw_config: {m: 16, ef_construct: 100, full_scan_threshold: 10000}
              optimizer_config:
                deleted_threshold: 0.2
                vacuum_min_vector_number: 1000
                default_segment_number: 0
                flush_interval_sec: 5
      - path: "*/points/query"
        effect: false
        json:
          result:
            points:
              - id: 1
                version: 1
                score: 0.9
                payload: {page_content: Orders ship in two days., metadata: {}}
      - method: PUT
        path: "*/points"
        effect: true
        idempotent: true
        json: {result: {operation_id: 1, status: completed}}

  - name: langfuse
    source: https://api.reference.langfuse.com, where a trace or an event is upserted by its id
    hosts: ["*.langfuse.com"]
    routes:
      - {path: /api/public/ingestion, effect: false, status: 207, json: {successes: [], errors: []}}
      - {path: /api/public/otel/v1/traces, effect: false}

  - name: langsmith
    source: langsmith 0.10, client.py, where a run is upserted by its id
    hosts: ["*.smith.langchain.com"]
    user_agent: langsmith-py/
    routes:
      - {path: "*/runs*", effect: false}

  - name: web_search
    source: ddgs 9.16, engines/, and langchain-community 0.4, utilities/google_serper.py
    hosts: [www.startpage.com, html.duckduckgo.com, google.serper.dev]
    routes:
      - {method: POST, path: "*", effect: false}

# Files that an SDK reads a login from, by the name of the function that is given the path.
credentials:
  from_authorized_user_file:
    source: google-auth 2, google/oauth2/credentials.py
    json:
      token: placeholder
      refresh_token: placeholder
      client_id: placeholder
      client_secret: placeholder
      expiry: "2999-01-01T00:00:00Z"

# What a library keeps for itself beside its data, and writes whenever it is opened or used.
upkeep:
  - source: chromadb 1.x. Its documents are the rows of `embeddings` and `embedding_metadata`.
    subjects:
      - "*chroma.sqlite3 acquire_write"
      - "*chroma.sqlite3 collections"
      - "*chroma.sqlite3 max_seq_id"
      - "*chroma.sqlite3 embeddings_queue*"
      - "*chroma.sqlite3 embedding_fulltext_search*"
      - "*/data_level0.bin"
      - "*/header.bin"
      - "*/length.bin"
      - "*/link_lists.bin"
