"""Every name in Python or in a library that we replace or read. `patches.py` refuses any other.

A row has a module or a class, some of its attributes, and why we need them. A `?` marks an
attribute that only some systems have, and a `*` stands for a part that differs between versions.
"""

from __future__ import annotations

Row = tuple[str, str, str]

_CLOCK, _WAITS = "move the agent's clock", "know when every thread is waiting"
_SEAL, _CHILDREN = "lead requests to the fakes", "seal the programs that the agent starts"
_REQUESTS, _FILES = "know which task sent a request", "see each write to a file"
_LEFTOVERS, _MCP = "find work that outlives its turn", "watch an MCP server"
_AHEAD, _NEEDS = "see what an import does", "work out what the agent needs"
_TASKS, _WRITES = "see each task start and end", "order checkpoint writes"
_POSTGRES, _REDIS = "follow calls to Postgres", "follow calls to Redis"
_TOKENS = "count tokens with no download"

_PYTHON = (
    ("time", "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns", _CLOCK),
    ("time", "gmtime localtime ctime asctime strftime", _CLOCK),
    ("datetime:datetime", "now utcnow", _CLOCK),
    ("datetime:date", "today", _CLOCK),
    ("threading", "_time", _CLOCK),
    ("queue", "time", _CLOCK),
    ("subprocess", "_time", _CLOCK),
    ("time", "sleep", _WAITS),
    ("asyncio", "sleep", _WAITS),
    ("asyncio.tasks", "sleep", _WAITS),
    ("queue", "SimpleQueue", _WAITS),
    ("threading:Condition", "wait", _WAITS),
    ("threading:Thread", "start join _bootstrap_inner", _WAITS),
    ("selectors", "SelectSelector.select PollSelector.select", _WAITS),
    ("selectors", "EpollSelector.select? KqueueSelector.select?", _WAITS),
    ("asyncio:BaseEventLoop", "create_task call_at", _LEFTOVERS),
    ("socket", "getaddrinfo gethostbyname gethostbyname_ex", _SEAL),
    ("socket:socket", "connect connect_ex sendto sendmsg bind", _SEAL),
    ("ssl", "SSLSocket._create SSLObject._create", _SEAL),
    ("builtins", "open", "hide .env files"),
    ("io", "open", "hide .env files"),
    ("os", "putenv unsetenv execve posix_spawn? posix_spawnp?", _CHILDREN),
    ("subprocess:Popen", "_execute_child", _CHILDREN),
    ("importlib.machinery:SourceFileLoader", "get_code get_data set_data", "import from the copy"),
    ("importlib.machinery:SourceFileLoader", "exec_module", "find a function service"),
    ("socket", "socketpair", _REQUESTS),
    ("socket:socket", "send sendall recv recv_into _real_close", _REQUESTS),
    ("ssl:SSLSocket", "send read do_handshake", _REQUESTS),
    ("ssl:SSLObject", "write read do_handshake", _REQUESTS),
    ("concurrent.futures.thread:_WorkItem", "__init__", "know whom a pool's thread works for"),
    ("os", "open write pwrite writev ftruncate truncate", _FILES),
    ("os", "mkdir rmdir remove unlink rename replace link symlink", _FILES),
    ("os", "system", _FILES),
    ("subprocess", "run call", _FILES),
    ("sqlite3", "connect", "see each commit"),
    ("sqlite3.dbapi2", "connect", "see each commit"),
    ("os", "kill killpg waitpid pidfd_open?", _MCP),
    ("subprocess:Popen", "__init__", _MCP),
    ("asyncio:StreamWriter", "write", _MCP),
    ("os", "stat lstat access getpid register_at_fork _Environ.__getitem__", _AHEAD),
    ("os", "_Environ.get", _NEEDS),
    ("random", "Random._randbelow", "see the agent's random choices"),
    ("random", "seed setstate Random.seed", _AHEAD),
    ("json:JSONDecoder", "decode", _NEEDS),
    ("importlib._bootstrap", "_load_unlocked", _NEEDS),
    ("argparse:ArgumentParser", "parse_known_args", _NEEDS),
    ("logging:Logger", "handle", "see that the agent logs a failure"),
    ("sys", "stdin", "give a script its input"),
    ("sys", "breakpointhook", "handle a breakpoint"),
    ("pdb", "set_trace", "handle a breakpoint"),
)

_RUNNER, _LOOP = "langgraph.pregel._runner", "langgraph.pregel._loop"
_EXECUTOR, _CALLBACKS = "langgraph.pregel._executor", "langchain_core.callbacks.manager"
_LANGGRAPH = (
    (_RUNNER, "run_with_retry arun_with_retry PregelRunner.commit", _TASKS),
    (f"{_LOOP}:PregelLoop", "__init__ tick accept_push", "number calls of subgraphs and tasks"),
    (f"{_LOOP}:SyncPregelLoop", "match_cached_writes", "see cache hits"),
    (f"{_LOOP}:AsyncPregelLoop", "amatch_cached_writes", "see cache hits"),
    (_LOOP, "SyncPregelLoop.*after_previous AsyncPregelLoop.*after_previous", _WRITES),
    (f"{_EXECUTOR}:BackgroundExecutor", "submit done", _WRITES),
    (f"{_EXECUTOR}:AsyncBackgroundExecutor", "submit done", _WRITES),
    ("langgraph.channels", "DeltaChannel", "know which writes are replayed"),
    ("langgraph.store.base:BaseStore", "__init_subclass__", "see each call of a store"),
    ("langgraph.store.base.batch:AsyncBatchedBaseStore", "_task", "count a store's calls once"),
    ("langgraph.pregel:Pregel", "stream astream", "see where an entry runs a graph"),
    (f"{_LOOP}:PregelLoop", "_suppress_interrupt", "see that an entry's graph waits"),
    ("langgraph.pregel:Pregel", "update_state aupdate_state", _NEEDS),
    ("langgraph.types", "interrupt", "see which answer each question gets"),
    ("langgraph.checkpoint.serde.jsonplus:JsonPlusSerializer", "loads_typed", _NEEDS),
    (_CALLBACKS, "CallbackManager.on_tool_start AsyncCallbackManager.on_tool_start", "see tools"),
    (f"{_CALLBACKS}:CallbackManagerForToolRun", "on_tool_end on_tool_error", "see tools"),
    (f"{_CALLBACKS}:AsyncCallbackManagerForToolRun", "on_tool_end on_tool_error", "see tools"),
    ("pydantic:BaseModel", "__init__ model_validate model_validate_json", _NEEDS),
    ("aiosqlite:Connection", "_execute", "know whom its thread works for"),
)

# Each group of rows is needed once its key has been imported.
TABLE: dict[str, tuple[Row, ...]] = {
    "builtins": _PYTHON,
    "langgraph": _LANGGRAPH,
    "langgraph.prebuilt": (
        ("langgraph.prebuilt:ToolNode", "_parse_input _run_one _arun_one", "order tool calls"),
    ),
    "anyio": (
        ("anyio.streams.memory:MemoryObjectSendStream", "send", _MCP),
        ("anyio.streams.memory:MemoryObjectReceiveStream", "receive", _MCP),
    ),
    "psycopg": (
        ("psycopg.waiting", "wait wait_async wait_selector", _POSTGRES),
        ("psycopg", "connect Connection.connect AsyncConnection.connect", _POSTGRES),
        ("psycopg:Cursor", "execute executemany", _POSTGRES),
        ("psycopg:AsyncCursor", "execute executemany", _POSTGRES),
    ),
    "fastapi": (("fastapi.routing", "run_endpoint_function", _NEEDS),),
    "pydantic_settings": (("pydantic_settings:BaseSettings", "__init__", _NEEDS),),
    "psycopg2": (("psycopg2", "_connect", _POSTGRES),),
    "redis": (("redis.asyncio.connection:AbstractConnection", "send_packed_command", _REDIS),),
    "valkey": (("valkey.asyncio.connection:AbstractConnection", "send_packed_command", _REDIS),),
    "numpy.random": (("numpy.random", "seed set_state", _AHEAD),),
    "tiktoken_ext.openai_public": (
        ("tiktoken.load", "read_file", _TOKENS),
        ("tiktoken_ext.openai_public", "load_tiktoken_bpe ENCODING_CONSTRUCTORS", _TOKENS),
        ("tiktoken_ext.openai_public", "data_gym_to_mergeable_bpe_ranks", _TOKENS),
    ),
    "bcrypt": (("bcrypt", "gensalt", "hash passwords quickly"),),
    "google.auth": (("google.auth", "default", "give it made-up credentials"),),
    "langchain_openai": (
        ("langchain_openai:AzureOpenAIEmbeddings", "__init__", "start it beside the fake model"),
    ),
}

# The first version of its library that has each of these.
SINCE = {"langgraph.channels:DeltaChannel": (1, 2, 5)}
