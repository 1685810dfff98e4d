"""Chat templates that take the place of a model's own."""

# The makers' own thinks at length, and its header has today's date. That takes seconds to read, and
# changes the prompt daily. An empty block of thought is how they turn thinking off.
SMOLLM3 = (
    r"{{ '<|im_start|>system\n/no_think<|im_end|>\n' }}"
    "{% for message in messages %}"
    r"{{ '<|im_start|>' + message.role + '\n' }}"
    r"{% if message.role == 'assistant' %}{{ '<think>\n\n</think>\n' }}{% endif %}"
    r"{{ message.content + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}"
    r"{{ '<|im_start|>assistant\n<think>\n\n</think>\n' }}"
    "{% endif %}"
)
