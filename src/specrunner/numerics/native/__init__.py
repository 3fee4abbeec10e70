"""Machine code from LLVM text: scalar instructions, loops and memory, and their compilation."""
