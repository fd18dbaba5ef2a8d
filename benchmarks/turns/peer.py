"""The same chat turn implemented on LangGraph: `python -m ... PORT STORE PROMPTS`.

It uses zagent's prompts and tools, read from the file PROMPTS, and the same history window and HTTP
transport to the model. Its memory pass starts after the reply, so it adds no latency.
"""

import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from fastapi import BackgroundTasks, FastAPI
from fastapi.responses import StreamingResponse
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openai import DefaultAioHttpClient
from pydantic import BaseModel

HISTORY_WINDOW = 50


class NewMessage(BaseModel):
    text: str
    client_id: str


@asynccontextmanager
async def open_stores(store_location):
    if store_location.startswith("postgresql"):
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
        from langgraph.store.postgres.aio import AsyncPostgresStore
        from psycopg.rows import dict_row
        from psycopg_pool import AsyncConnectionPool

        options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
        async with AsyncConnectionPool(
            store_location, max_size=16, kwargs=options, open=False
        ) as pool:
            yield AsyncPostgresSaver(pool), AsyncPostgresStore(pool)
    else:
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
        from langgraph.store.sqlite.aio import AsyncSqliteStore

        async with (
            AsyncSqliteSaver.from_conn_string(f"{store_location}/checkpoints.db") as saver,
            AsyncSqliteStore.from_conn_string(f"{store_location}/memory.db") as store,
        ):
            await store.conn.execute("PRAGMA journal_mode=WAL")
            yield saver, store


def create_app(store_location, prompts):
    async def run_stub_tool(**arguments):
        return "Noted."

    tools = [
        StructuredTool.from_function(
            coroutine=run_stub_tool,
            name=tool["name"],
            description=tool["description"],
            args_schema=tool["schema"],
        )
        for tool in prompts["tools"]
    ]
    model = ChatOpenAI(model="fake", http_async_client=DefaultAioHttpClient(), stream_usage=True)
    persona_model = model.bind_tools(tools)
    memory_model = model.bind_tools([prompts["memory_tool"]], tool_choice="answer")

    async def build_prompt(instructions, room, messages):
        facts = {
            item.key: item.value["value"]
            for item in await app.state.store.asearch((room,), limit=100)
        }
        return [SystemMessage(f"{instructions}\n{json.dumps(facts)}"), *messages[-HISTORY_WINDOW:]]

    async def run_persona(state, config):
        room = config["configurable"]["thread_id"]
        prompt = await build_prompt(prompts["persona"], room, state["messages"])
        return {"messages": [await persona_model.ainvoke(prompt)]}

    async def update_memory(room, messages):
        response = await memory_model.ainvoke(await build_prompt(prompts["memory"], room, messages))
        for fact in response.tool_calls[0]["args"]["facts"]:
            await app.state.store.aput((room,), fact["path"], {"value": fact["value"]})

    @asynccontextmanager
    async def lifespan(app):
        async with open_stores(store_location) as (saver, store):
            await saver.setup()
            await store.setup()
            graph = StateGraph(MessagesState)
            graph.add_node("persona", run_persona).add_node("tools", ToolNode(tools))
            graph.add_edge(START, "persona").add_edge("tools", "persona")
            graph.add_conditional_edges("persona", tools_condition)
            app.state.graph, app.state.store = graph.compile(checkpointer=saver), store
            yield

    app = FastAPI(lifespan=lifespan)

    @app.get("/healthz")
    async def get_health():
        return {"status": "ok"}

    @app.post("/rooms/{room}/messages")
    async def post_message(room: str, body: NewMessage, background: BackgroundTasks):
        transcript = []

        async def stream_events():
            async for mode, item in app.state.graph.astream(
                {"messages": [HumanMessage(body.text)]},
                {"configurable": {"thread_id": room}},
                stream_mode=["messages", "values"],
            ):
                if mode == "values":
                    transcript[:] = item["messages"][-HISTORY_WINDOW:]
                elif item[0].content:
                    yield f"event: delta\ndata: {json.dumps({'text': item[0].content})}\n\n"
            yield "event: done\ndata: {}\n\n"

        background.add_task(update_memory, room, transcript)
        return StreamingResponse(stream_events(), media_type="text/event-stream")

    return app


if __name__ == "__main__":
    port, store_location, prompts = sys.argv[1:]
    app = create_app(store_location, json.loads(Path(prompts).read_text()))
    uvicorn.run(app, port=int(port), log_level="warning", timeout_keep_alive=600)
