"""How much fits in the model's context, corrected by what the server says."""

from dataclasses import dataclass
from math import ceil

from hiro_pipeline.records.building import Fit

SMALLEST_WINDOW = 2048
# Past this, more code only slows a local model down and distracts it.
_LARGEST_USEFUL_WINDOW = 24_576
_CHAT_TEMPLATE_TOKENS = 64
# A lower count is no part of any window: that server counts only what it had not cached, or not at all.
_LEAST_KEPT_TOKENS = 256
_MARGIN = 1.1


@dataclass
class Window:
    tokens: int
    bytes_per_token: float = 3.3
    """At first a little under what common tokenizers get from code. It only ever falls."""
    prompt_share: float = 0.65
    is_assumed: bool = False
    """Nobody has said how large it is, and it has never overflowed."""

    @property
    def prompt_bytes(self) -> int:
        tokens = min(self.tokens, _LARGEST_USEFUL_WINDOW) * self.prompt_share
        return int((tokens - _CHAT_TEMPLATE_TOKENS) * self.bytes_per_token)

    @property
    def fit(self) -> Fit:
        return Fit(**vars(self))

    def recall(self, earlier: Fit) -> None:
        """So that a new attempt does not spend a try on learning the same lesson."""
        has_learned = self.is_assumed and not earlier.is_assumed
        self.tokens = earlier.tokens if has_learned else min(self.tokens, earlier.tokens)
        self.is_assumed &= earlier.is_assumed
        self.bytes_per_token = min(self.bytes_per_token, earlier.bytes_per_token)
        self.prompt_share = min(self.prompt_share, earlier.prompt_share)

    def estimate(self, text: str) -> int:
        return ceil(len(text.encode()) / self.bytes_per_token)

    def cap_after(self, prompt: str, most: int) -> int:
        """Some servers refuse a request unless the prompt and the cap on its answer fit together."""
        if self.is_assumed:
            # Those that keep quiet are mostly hosted, with a large window and a model that thinks at length.
            return most
        taken = int(self.estimate(prompt) * _MARGIN) + _CHAT_TEMPLATE_TOKENS
        return min(max(self.tokens - taken, self.tokens // 8), most)

    def was_truncated(self, prompt: str, counted: int) -> bool:
        """No tokenizer packs code this tightly, so the server must have dropped some of it."""
        return _LEAST_KEPT_TOKENS <= counted < self.estimate(prompt) * 0.5

    def learn_count(self, prompt: str, counted: int) -> None:
        self.bytes_per_token = min(self.bytes_per_token, max(len(prompt.encode()) / counted, 1))

    def learn_overflow(self, prompt: str, stated_window: int | None, counted: int | None) -> None:
        before, is_first_word = self.prompt_bytes, self.is_assumed and stated_window
        self.tokens = is_first_word or min(self.tokens, stated_window or self.tokens)
        self.is_assumed = False
        if counted:
            self.learn_count(prompt, counted)
        if self.prompt_bytes >= before and not is_first_word:
            # The server explained nothing, and either the prompt or the cap may have been too much.
            self.tokens = max(min(self.tokens // 2, self.estimate(prompt)), SMALLEST_WINDOW)

    def shrink(self) -> None:
        self.tokens = max(min(self.tokens, _LARGEST_USEFUL_WINDOW) * 3 // 4, SMALLEST_WINDOW)

    def leave_more_for_the_answer(self) -> None:
        self.prompt_share = 0.5
