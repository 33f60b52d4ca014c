import { encode } from "uqr";
import { element } from "./dom.ts";

export function drawQr(text: string): void {
  // Scanners need a margin of four modules.
  const { size, data } = encode(text, { ecc: "M", border: 4 });
  const squares = data.flatMap((row, y) =>
    row.map((dark, x) => (dark ? `M${x} ${y}h1v1h-1z` : "")),
  );
  element("qr").setAttribute("viewBox", `0 0 ${size} ${size}`);
  element("qr-modules").setAttribute("d", squares.join(""));
}
