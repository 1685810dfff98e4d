"""The model that runs on this machine.

``process`` starts ``llm.serve`` as a child and reads its messages. The rest runs only in that
child, so the user's pytest never imports numpy or llama.cpp: ``weights`` finds a GGUF file, and
where the hub has none, ``convert`` makes one from the makers' checkpoint.
"""
