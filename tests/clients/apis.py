"""The scripted model's answers, as the events of Anthropic's Messages API and of OpenAI's Responses API."""

import json

from tests.clients.script import RESTING, next_call


def messages(request):
    conversation = request["messages"]
    blocks = [block for message in conversation if isinstance(message["content"], list) for block in message["content"]]
    call = next_call(json.dumps(conversation), {block["id"] for block in blocks if block["type"] == "tool_use"})
    names = [tool["name"] for tool in request.get("tools", [])]  # side requests have none
    name = call and next((name for name in names if name.rpartition("__")[2] == call.tool), None)
    if name:
        block = {"type": "tool_use", "id": call.id, "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": RESTING}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{len(conversation)}", "type": "message", "role": "assistant", "model": request["model"]}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if name else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def responses(request):
    conversation = request["input"]
    call = next_call(json.dumps(conversation), {item.get("call_id") for item in conversation})
    spaces = {tool["name"]: space["name"] for space in request.get("tools", []) for tool in space.get("tools", [])}
    if call and call.tool in spaces:
        item = {"type": "function_call", "call_id": call.id, "namespace": spaces[call.tool], "name": call.tool}
        item["arguments"] = json.dumps(call.arguments)
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": RESTING}]}
    response = {"id": f"resp_{len(conversation)}"}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


APIS = {"/v1/messages": messages, "/v1/responses": responses}
