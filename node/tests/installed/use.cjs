const assert = require("node:assert/strict");
const { Store } = require("turnstore");

// It leaves the store open, and must end all the same.
Store.open("store").then(async (store) => assert.equal((await store.session("chat").row()).messages, 1));
