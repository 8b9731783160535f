"""A bidirectional LSTM that tags each word by whether the next one is larger."""

import random

import torch
from torch import nn, optim
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

WORDS, PAD = 12, 0


class Tagger(nn.Module):
    def __init__(self, width=16, hidden=24):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, width, padding_idx=PAD)
        self.lstm = nn.LSTM(width, hidden, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(2 * hidden, 2)
        self.embedding.weight.data.uniform_(-1, 1)
        self.embedding.weight.data[PAD] = 0
        for name, parameter in self.lstm.named_parameters():
            if "bias" in name:
                parameter.data[hidden : 2 * hidden].fill_(0.5)

    def first_state(self, batch):
        weight = next(self.parameters())
        shape = (2 * self.lstm.num_layers, batch, self.lstm.hidden_size)
        return weight.new_zeros(*shape), weight.new_zeros(shape)

    def forward(self, words, lengths):
        self.lstm.flatten_parameters()
        packed = pack_padded_sequence(self.embedding(words), lengths.cpu(), batch_first=True, enforce_sorted=False)
        packed, (_, _) = self.lstm(packed, self.first_state(words.size(0)))
        return self.head(pad_packed_sequence(packed, batch_first=True)[0])


def batch_of(draw):
    sentences = [[draw.randrange(1, WORDS) for _ in range(draw.randint(2, 9))] for _ in range(16)]
    tags = [[int(b > a) for a, b in zip(each, [*each[1:], 0], strict=True)] for each in sentences]
    return (
        pad_sequence([torch.LongTensor(each) for each in sentences], batch_first=True, padding_value=PAD),
        pad_sequence([torch.tensor(each, dtype=torch.long) for each in tags], batch_first=True, padding_value=-100),
        torch.as_tensor([len(each) for each in sentences]),
    )


def build():
    torch.manual_seed(2)
    return Tagger().cpu()


def train(model):
    draw, losses, sizes = random.Random(0), [], []
    criterion = nn.CrossEntropyLoss(ignore_index=-100)
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    schedule = optim.lr_scheduler.StepLR(optimizer, step_size=20, gamma=0.5)
    hook = model.head.register_forward_hook(lambda module, inputs, output: sizes.append(inputs[0].size(-1)))
    model.train()
    for _ in range(40):
        words, tags, lengths = batch_of(draw)
        model.zero_grad(set_to_none=True)
        loss = criterion(model(words, lengths).permute(0, 2, 1), tags)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), max_norm=5)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    hook.remove()

    model.eval()
    with torch.inference_mode():
        words, tags, lengths = batch_of(draw)
        is_word = words.ne(PAD)
        accuracy = model(words, lengths).argmax(dim=-1).eq(tags)[is_word].float().mean()
    assert sizes == [48] * 40
    assert accuracy.item() > 0.8
    return losses
