// Makes enough garbage for many collections to start inside the addon. Each 100th call throws.
const addon = require(process.argv[2]);
let elements = 0;
let caught = 0;

for (let i = 0; i < 100000; i++) {
  try {
    elements += addon.make(i % 100 === 0).length;
  } catch {
    caught++;
  }
}
console.log(elements, caught);
