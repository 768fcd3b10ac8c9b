exports.word = require("./word.json").word;
