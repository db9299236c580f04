// main > callNative > native_run > native_hot, and native_run > callback > managedHot.
const run = require(process.argv[2]);
let sink = 0;

function managedHot(state) {
  for (let i = 0; i < 4000000; i++) state = (Math.imul(state, 1664525) + 1013904223) | 0;
  return state;
}

function callback() {
  sink = managedHot(sink);
}

function callNative() {
  for (let lap = 0; lap < 50; lap++) run(callback);
}

function main() {
  callNative();
  console.log("done");
}

main();
